// The token follows "#". It is used only when a person presses the button, never by a link preview.
function takeToken() {
  if (location.pathname !== "/join" || !location.hash) return;
  const form = document.querySelector("form");
  form.link.value = location.hash;
  form.querySelector("label").hidden = true;
  form.querySelector("button").textContent = "Accept the invitation";
  form.querySelector("button").focus();
  document.querySelector("[role=alert]")?.remove();
  document.body.classList.add("invited");
}
addEventListener("hashchange", takeToken);
takeToken();
