import js from "@eslint/js";
import typescript from "typescript-eslint";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"].map((property) => ({
  property,
  message: "Text from a trace must stay text. Build nodes with el().",
}));

export default typescript.config(
  js.configs.recommended,
  {
    files: ["src/**/*.ts"],
    extends: typescript.configs.recommendedTypeChecked,
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: new URL(".", import.meta.url).pathname } },
    rules: { eqeqeq: "error", "no-eval": "error", "no-restricted-properties": ["error", ...markup] },
  },
  {
    // The tests run in Node, and hand functions to the browser.
    files: ["tests/*.js", "bench/*.js", "*.js"],
    languageOptions: {
      globals: Object.fromEntries(
        "process console fetch URL URLSearchParams document window performance requestAnimationFrame getComputedStyle setTimeout"
          .split(" ")
          .map((name) => [name, "readonly"]),
      ),
    },
  },
);
