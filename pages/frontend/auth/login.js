// The token follows "#". It is used only when a person presses the button, never by a link preview.
function takeToken() {
  if (location.pathname !== "/join" || !location.hash) return;
  const [form] = document.forms;
  const [label, button] = [form.getElementsByTagName("label")[0], form.getElementsByTagName("button")[0]];
  form.link.value = location.hash;
  label.hidden = true;
  button.textContent = "Accept the invitation";
  button.focus();
  document.querySelector("[role=alert]")?.remove();
  document.body.classList.add("invited");
}
addEventListener("hashchange", takeToken);
takeToken();
