import { askHost } from "./host.js";

// The popup closes when pinentry takes the keyboard, so the unlock is waited for here.
chrome.runtime.onMessage.addListener((message, sender) => {
  if (message !== "unlock" || sender.origin !== self.origin) return;
  askHost({ action: "unlock" }).then(async ({ error }) => {
    await chrome.storage.session.set({ problem: error ? `${error.message} ${error.hint}` : "" });
    // It fails if the browser has not got the focus back, and then the user opens it.
    setTimeout(() => chrome.action.openPopup().catch(() => {}), 300);
  });
});
