from decimal import Decimal

from playwright.sync_api import expect

LONG = Decimal("12345678901234567890.1234567890")


def column(console, number, region="Records"):
    return console.card(region).locator(f"tbody td:nth-child({number})")


def test_records_are_paged_sorted_searched_filtered_and_exported_with_their_digits(console):
    records = [{"id": n, "name": f"Item {n}", "2024": Decimal(f"{n}.50")} for n in range(1, 151)]
    records[6]["2024"] = LONG
    console.load("items", records)
    console.open("dictionaries/items")
    expect(console.card("Records").locator("th")).to_have_text(["id", "name", "2024"])

    console.press("Next")
    expect(console.main).to_contain_text("101–150 of 150")
    console.press("2024")
    expect(column(console, 3).first).to_have_text("1.50")
    console.press("2024")
    expect(column(console, 3).first).to_have_text(str(LONG))
    console.fill({"Search records": "item 7"})
    expect(column(console, 1)).to_have_count(11)
    console.press("Filter")
    console.press("Add condition")
    console.fill({"Field": "id", "Test": "is at most", "Value": "70"})
    console.confirm("Apply")
    console.press("Columns")
    console.fill({"name": False})
    console.confirm("Apply")
    expect(column(console, 2)).to_have_text([str(LONG), "70.50"])

    console.page.reload()
    expect(column(console, 2)).to_have_text([str(LONG), "70.50"])
    console.press("Export")
    console.fill({"Format": "CSV"})
    with console.page.expect_download() as download:
        console.confirm("Download")
    assert download.value.suggested_filename == "items-1.csv"
    assert download.value.path().read_text("utf-8-sig").split() == ["id,2024", f"7,{LONG}", "70,70.50"]


def test_versions_are_compared_browsed_and_rolled_back(console):
    console.load("rates", [{"id": "a", "rate": Decimal("1.10")}, {"id": "b", "rate": 2}])
    console.load("rates", [{"id": "a", "rate": Decimal("1.20")}, {"id": "c", "rate": 3}])
    console.open("dictionaries/rates/versions")

    console.follow("1 added, 1 changed, 1 removed")
    expect(column(console, 1, "Changes")).to_have_text(["Changed", "Removed", "Added"])
    expect(console.main.locator("del")).to_have_text("1.10")
    expect(console.main.locator("ins")).to_have_text("1.20")
    console.fill({"Show": "Removed"})
    expect(column(console, 2, "Changes")).to_have_text(["b"])

    console.follow("Versions")
    console.follow("Version 1")
    expect(column(console, 1)).to_have_text(["a", "b"])
    console.follow("Versions")
    console.press("Roll back to version 1")
    console.confirm("Roll back")
    expect(console.main).to_contain_text("Published version 3")
    assert console.api.get("/dictionaries/rates/items/a").json()["rate"] == Decimal("1.10")


def test_a_held_version_leads_the_overview_until_it_is_published(console):
    console.load("banks", [{"id": n} for n in range(400)])
    assert console.load("banks", [{"id": n} for n in range(10)])["outcome"] == "held"

    console.open()
    expect(console.card("Needs attention")).to_contain_text("held back")
    expect(console.main).not_to_contain_text("POST")
    console.open("dictionaries/banks")
    console.press("Publish anyway")
    console.confirm("Publish")

    expect(console.main).to_contain_text("Published version 2: 390 removed")
    console.open()
    expect(console.main).to_contain_text("Nothing needs attention")
