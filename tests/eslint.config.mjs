// `make lint` runs it from the top of the repository.
import js from "@eslint/js";
import typescript from "typescript-eslint";

const MARKUP = "/^(dangerouslySetInnerHTML|innerHTML|outerHTML|insertAdjacentHTML)$/";

export default typescript.config(js.configs.recommended, typescript.configs.recommendedTypeChecked, {
  files: ["**/*.{ts,tsx,mjs}"],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    eqeqeq: "error",
    // tsc knows the globals of each environment.
    "no-undef": "off",
    "no-restricted-syntax": [
      "error",
      { selector: `:matches(Identifier, JSXIdentifier)[name=${MARKUP}]`, message: "Users' text must stay text." },
    ],
    "@typescript-eslint/no-floating-promises": [
      "error",
      { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
    ],
  },
});
