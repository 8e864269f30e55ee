"""Tabs, the queue, the error boundary and the list of projects, in Chromium."""

from browser_actions import choose_option, click_button, drop_file, expect

from discerna.commands.recipe import Recipe
from discerna.workbench.drafts import DataDraft


def show_ask(tab, **fields):
    tab.update("open", data=DataDraft("example:iris", **fields))
    tab.update_view(step="ask", expanded_panels=("Advanced settings",))


def test_two_tabs_keep_their_own_work_through_a_finishing_run(tab, open_page):
    show_ask(tab, command="fit", preprocess=("none",))
    first = open_page(tab.project)
    second = open_page(first.url)
    first.get_by_label("Permutations").fill("100000")
    choose_option(first, "Method", "k nearest neighbours")
    second.get_by_label("Folds").fill("3")
    expect(second.locator(".recipe")).to_have_text("example:iris · preprocessing: none · folds: 3")
    click_button(first, "Run")
    expect(first.locator(".heading")).to_contain_text("knn · preprocessing: none · permutations: 100000")

    # The second run waits for the first, so it finishes exactly while the user is typing.
    click_button(second, "Run")
    expect(second.get_by_text("Run 2: One method: Waiting")).to_be_visible()
    click_button(second, "Ask")
    field = second.get_by_label("Seed")
    field.press_sequentially("12")
    position = field.bounding_box()
    first.locator(".page").get_by_role("button", name="Cancel").click()
    expect(second.get_by_text("Run 2: One method has finished.")).to_be_visible()
    second.keyboard.type("3")
    expect(second.locator(".recipe")).to_contain_text("seed: 123")
    assert field.bounding_box() == position

    expect(first.locator(".page .message")).to_contain_text("cancelled")
    expect(first.locator(".runs button", has_text="folds: 3")).to_contain_text("%")
    click_button(second, "Undo")
    expect(second.get_by_label("Seed")).not_to_have_value("123")


def test_ask_declares_unused_steps_and_takes_a_dropped_file(tab, open_page):
    show_ask(tab, command="discriminant", preprocess=("snv",))
    tab.update_view(expanded_panels=("Specimens, batches and quality control",))
    page = open_page(tab.project)
    expect(page.locator(".run button")).to_have_text("Run without these steps")
    page.get_by_role("button", name="Every row is its own specimen").click()
    expect(page.locator(".recipe")).to_contain_text("specimen column: none")
    drop_file(page, "dropped.csv", "a,b\n1,2\n3,5\n4,4\n")
    expect(page.get_by_role("heading", name="dropped.csv")).to_be_visible()


def test_a_run_that_cannot_be_drawn_locks_nothing_and_projects_can_be_managed(tab, open_page):
    project = tab.project
    project.rename("Oils")
    project.add_run(Recipe(command="pca", data="example:iris"))
    project.update_run(1, status="finished", headline="Its archive is missing.")
    tab.show_run(1)
    page = open_page(project)
    expect(page.get_by_text("This part cannot be shown").first).to_be_visible()
    click_button(page, "Rename")
    page.get_by_label("Name of the run").fill("Lot 7")
    click_button(page, "Save")
    expect(page.get_by_role("heading", name="Lot 7")).to_be_visible()
    click_button(page, "Delete")
    expect(page.get_by_role("heading", name="There are no results yet")).to_be_visible()
    click_button(page, "Restore")
    expect(page.get_by_role("heading", name="Lot 7")).to_be_visible()

    page.get_by_role("link", name="Oils").click()
    page.get_by_role("group", name="Oils").get_by_role("button", name="Rename").click()
    page.get_by_label("Name of the project").fill("<b>Fats</b>")
    page.keyboard.press("Enter")
    page.get_by_role("group", name="<b>Fats</b>").get_by_role("button", name="Delete").click()
    click_button(page, "Delete the project")
    expect(page.get_by_role("group", name="<b>Fats</b>")).to_have_count(0)
    click_button(page, "New project")
    page.get_by_label("Name of the project").fill("Milk")
    click_button(page, "Save")
    expect(page.get_by_role("link", name="Milk")).to_be_visible()
