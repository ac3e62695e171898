"""Two people at a page. Both type with real key presses; one points with the mouse, and the other has none."""

from playwright.sync_api import expect

_MOST_TAB_STOPS = 200
_IS_AHEAD = """(target) => {
  if (target === document.activeElement) return null;
  return Boolean(document.activeElement.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING);
}"""
_STEPS_TO_OPTION = """(menu, text) => {
  const index = [...menu.options].findIndex((option) => option.text.replaceAll("\\u00a0", " ") === text);
  return index < 0 ? null : index - menu.selectedIndex;
}"""


class Person:
    def __init__(self, page):
        self.page, self.keyboard = page, page.keyboard

    def type(self, box, text, enter=True):
        """Replace the text of a box."""
        self.go_to(box)
        self.keyboard.press("ControlOrMeta+a")
        self.keyboard.press("Backspace")
        self.keyboard.type(text)
        expect(box).to_have_value(text)
        if enter:
            self.keyboard.press("Enter")

    def _step_to(self, menu, text):
        steps = menu.evaluate(_STEPS_TO_OPTION, text)
        assert steps is not None, f"the menu does not offer {text!r}"
        for _ in range(abs(steps)):
            self.keyboard.press("ArrowDown" if steps > 0 else "ArrowUp")


class WithMouse(Person):
    def go_to(self, control):
        control.click()

    def press(self, control):
        control.click()

    def choose(self, menu, text):
        """The browser draws an open list outside the page, where only keys reach it."""
        menu.click()
        self._step_to(menu, text)
        self.keyboard.press("Enter")


class WithKeyboard(Person):
    def go_to(self, control):
        expect(control).to_be_visible()
        for _ in range(_MOST_TAB_STOPS):
            is_ahead = control.evaluate(_IS_AHEAD)
            if is_ahead is None:
                return
            self.keyboard.press("Tab" if is_ahead else "Shift+Tab")
        raise AssertionError(f"Tab does not reach {control}")

    def press(self, control):
        expect(control).to_be_enabled()
        self.go_to(control)
        self.keyboard.press("Space" if control.get_attribute("type") == "checkbox" else "Enter")

    def choose(self, menu, text):
        self.go_to(menu)
        self._step_to(menu, text)
