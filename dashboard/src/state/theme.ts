// Light or dark. It follows the system until the user chooses the other.

import { computed, effect, signal } from "@preact/signals";

const STORED_AS = "erelong.theme";
const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (darkSystem.matches ? "dark" : "light");

const system = signal(systemTheme());
const chosen = signal(localStorage.getItem(STORED_AS));
darkSystem.addEventListener("change", () => (system.value = systemTheme()));

export const otherTheme = computed(() => ((chosen.value ?? system.value) === "dark" ? "light" : "dark"));

effect(() => {
  document.documentElement.style.colorScheme = chosen.value ?? "";
});

export function switchTheme() {
  chosen.value = otherTheme.value === system.value ? null : otherTheme.value;
  if (chosen.value) localStorage.setItem(STORED_AS, chosen.value);
  else localStorage.removeItem(STORED_AS);
}
