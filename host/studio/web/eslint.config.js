import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import typescript from "typescript-eslint";

export default [
  { ignores: ["src/api/schema.d.ts"] },
  js.configs.recommended,
  ...[...typescript.configs.recommendedTypeChecked, hooks.configs.flat.recommended].map((config) => ({
    ...config,
    files: ["**/*.{ts,tsx}"],
  })),
  {
    files: ["**/*.{ts,tsx}"],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      // These advise on the React Compiler, which the page does not use.
      "react-hooks/incompatible-library": "off",
      "react-hooks/preserve-manual-memoization": "off",
      "no-restricted-imports": [
        "error",
        { name: "@tanstack/react-query", importNames: ["useMutation"], message: "`useAction` never sends twice." },
      ],
      "no-restricted-syntax": [
        "error",
        {
          selector: "JSXAttribute[name.name='dangerouslySetInnerHTML'], MemberExpression[property.name=/HTML$/]",
          message: "Text from models, tools and plugins stays text.",
        },
      ],
    },
  },
];
