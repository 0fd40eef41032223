// Who is signed in, and what they may do.

const SLOT = `almanac:${location.pathname}`; // Stages of one API share an origin.
const GRANTS = {
  admin: ["read", "trigger", "write", "admin"],
  write: ["read", "trigger", "write"],
  read: ["read"],
  trigger: ["trigger"],
};

export const session = { key: null, identity: null };

export const storedKey = () => sessionStorage.getItem(SLOT) ?? localStorage.getItem(SLOT);

/** `keep` is true to store the key on the device, false for this tab, and absent if it is stored already. */
export function signIn(key, identity, keep) {
  Object.assign(session, { key, identity });
  if (keep === undefined) return;
  forget();
  (keep ? localStorage : sessionStorage).setItem(SLOT, key);
}

export function signOut() {
  forget();
  location.reload();
}

export function may(access) {
  const { role, project } = session.identity;
  return GRANTS[role].includes(access) && !(access === "admin" && project);
}

function forget() {
  localStorage.removeItem(SLOT);
  sessionStorage.removeItem(SLOT);
}

// Signing out in one tab signs out the others that share the key.
addEventListener("storage", (event) => {
  if (event.key === SLOT && event.oldValue === session.key && !event.newValue) location.reload();
});
