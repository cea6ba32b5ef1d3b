import { redraw } from "./redraw";

export const THEMES = ["system", "light", "dark"];
const THEME_KEY = "safegate-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export const chosenTheme = () => localStorage.getItem(THEME_KEY) ?? "system";

function applyTheme(theme: string): void {
  const ofSystem = systemIsDark.matches ? "dark" : "light";
  document.documentElement.dataset.theme = theme === "system" ? ofSystem : theme;
  redraw();
}

export function chooseTheme(theme: string): void {
  localStorage.setItem(THEME_KEY, theme);
  applyTheme(theme);
}

export function followTheme(wanted: () => string): void {
  systemIsDark.addEventListener("change", () => applyTheme(wanted()));
  applyTheme(wanted());
}
