/**
 * Runs in a frame, apart from the page's scripts, so it can use nothing outside itself. Without a login, it reports a
 * form to the popup, and the browser adds where that came from. With one, it fills the form.
 * @param {{username: string, password: string} | null} login
 * @returns {Promise<boolean>} Whether there was a form.
 */
export async function visitForm(login) {
  /** @type {(root: ParentNode) => HTMLInputElement[]} */
  const inputsOf = (root) =>
    Array.from(root.querySelectorAll("*")).flatMap((element) =>
      element instanceof HTMLInputElement ? [element] : element.shadowRoot ? inputsOf(element.shadowRoot) : []);
  /** @type {(input: HTMLInputElement) => boolean} */
  const isUsable = (input) => {
    const box = input.getBoundingClientRect();
    return !input.disabled && !input.readOnly && box.width > 4 && box.height > 4 && box.right + scrollX > 0 &&
      box.bottom + scrollY > 0 && input.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  };
  if (Array.from(location.ancestorOrigins).some((origin) => origin !== self.origin)) return false;

  const all = inputsOf(document).filter(isUsable);
  const focused = all.find((input) => input.matches(":focus"));
  const near = all.filter((input) => focused && input.form === focused.form);
  const [password] = [...near, ...all].filter((input) =>
    input.autocomplete === "current-password" || (input.type === "password" && input.autocomplete !== "new-password"));
  const texts = all.filter((input) => input !== password && ["text", "email", "tel"].includes(input.type));
  const before = texts.filter((input) => password && input.form === password.form && all.indexOf(input) < all.indexOf(password));
  /** @type {(input: HTMLInputElement) => boolean} */
  const isForName = (input) => input.type === "email" || /user|login|mail/i.test(input.autocomplete + input.name + input.id);
  // Some sites ask for the name alone first.
  const username = password
    ? before.filter(isForName).pop() || before.find((input) => input === focused) || (password.form ? before[0] : before.pop())
    : texts.find(isForName);
  if (!password && !username) return false;
  if (!login) {
    await chrome.runtime.sendMessage(password ? "password form" : "name form");
    return true;
  }

  /** @type {(input: HTMLInputElement | undefined, value: string) => void} */
  const type = (input, value) => {
    if (!input || !value) return;
    input.focus();
    input.value = value;
    for (const name of ["input", "change"]) input.dispatchEvent(new Event(name, { bubbles: true, composed: true }));
  };
  type(username, login.username);
  type(password, login.password);
  return true;
}
