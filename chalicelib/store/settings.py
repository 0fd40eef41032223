"""Reading a tenant's settings."""

from chalicelib.model.settings import TenantSettings
from chalicelib.store import table


def load(tenant: str) -> TenantSettings:
    return table.get(TenantSettings, TenantSettings.key_of(tenant)) or TenantSettings(tenant=tenant)
