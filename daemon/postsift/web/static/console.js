// Conveniences only: every page works without this file.

// "All" ticks every message on the page.
for (const label of document.querySelectorAll("[data-select-all]")) {
  const all = label.querySelector("input");
  const boxes = [...all.form.querySelectorAll("input[name=ids]")];
  label.hidden = false;
  all.form.addEventListener("change", (event) => {
    if (event.target === all) for (const box of boxes) box.checked = all.checked;
    all.checked = boxes.every((box) => box.checked);
    all.indeterminate = !all.checked && boxes.some((box) => box.checked);
  });
}

// A file that is dropped anywhere on the page is checked. The browser would otherwise open it.
for (const form of document.querySelectorAll("[data-drop]")) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  document.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    form.classList.add("dropping");
  });
  document.addEventListener("dragleave", () => form.classList.remove("dropping"));
  document.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    form.elements.upload.files = event.dataTransfer.files;
    form.requestSubmit();
  });
}

// On a phone the menu scrolls sideways, so bring this page's entry into view.
const current = document.querySelector(".side [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - 60;
