"use strict";
const filter = document.getElementById("filter");
const denied = document.getElementById("denied");
const rows = Array.from(document.querySelectorAll(".row"), (element) => ({
  element,
  text: element.textContent.toLowerCase(),
  isInvocation: element.matches("details"),
  wasDenied: element.matches(".refused, .stopped"),
}));

// A row is shown if it holds every word.
function apply() {
  const words = filter.value.toLowerCase().split(/\s+/);
  let shown = 0;
  let all = 0;
  for (const { element, text, isInvocation, wasDenied } of rows) {
    element.hidden = !words.every((word) => text.includes(word)) || (denied.checked && isInvocation && !wasDenied);
    if (isInvocation) {
      all++;
      if (!element.hidden) shown++;
    }
  }
  document.getElementById("shown").textContent = `${shown} of ${all} invocations`;
}

filter.addEventListener("input", apply);
denied.addEventListener("change", apply);
apply();
