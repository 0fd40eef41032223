"""200 products arrive at once for 10 orders. The receiver reads, changes and writes an order, so it needs a lock."""

from concurrent.futures import ThreadPoolExecutor

from helpers import SUFFIX, api, finished_runs, receiver

orders, products = f"/structures/orders_{SUFFIX}/objects", f"/structures/products_{SUFFIX}/objects"
under_way, widths = set(), []


def add_to_order(product):
    under_way.add(product["order"])
    widths.append(len(under_way))
    order = api("GET", f"{orders}/{product['order']}")
    api("PUT", f"{orders}/{product['order']}", {"products": [*order["products"], product["id"]]})
    under_way.remove(product["order"])


job = {
    "name": "Add each product to its order",
    "watch": {"structure": f"products_{SUFFIX}", "on": ["added"]},
    "lock": {"key": "{{order}}", "ttl": 60},
    "steps": [{"type": "http", "url": receiver(add_to_order)}],
}
job_id = api("POST", "/jobs", job)["id"]
for number in range(10):
    api("PUT", f"{orders}/o{number}", {"products": []})
with ThreadPoolExecutor(20) as pool:
    list(pool.map(lambda number: api("PUT", f"{products}/p{number}", {"order": f"o{number % 10}"}), range(200)))

finished_runs(job_id, 200)
print("Products in each order:", [len(set(order["products"])) for order in api("GET", orders)["items"]])
print("Most orders under way at once:", max(widths))
