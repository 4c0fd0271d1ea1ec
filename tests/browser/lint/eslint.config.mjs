import js from "@eslint/js";

export default [
    js.configs.recommended,
    {
        rules: {
            "no-undef": "off", // tsc knows the browser's names
            eqeqeq: "error",
            "max-lines-per-function": ["error", 60],
            "no-restricted-properties": ["error", { property: "innerHTML" }],
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
            semi: "error",
        },
    },
];
