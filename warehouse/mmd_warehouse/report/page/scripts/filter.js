// Narrowing the list of monitors to those whose name or state holds what was typed.

function listenToFind() {
  const box = byId("find");
  if (!box) return;
  box.hidden = false;
  box.oninput = () => {
    const wanted = box.value.trim().toLowerCase();
    for (const row of document.querySelectorAll(".state")) row.hidden = !row.firstElementChild.textContent.toLowerCase().includes(wanted);
    byId("other-states")?.toggleAttribute("open", Boolean(wanted));
  };
}
