// `node:console`.

export default console;
