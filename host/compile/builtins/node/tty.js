// `node:tty`. A guest has no terminal.

export default { isatty: () => false };
