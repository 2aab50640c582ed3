// `node:perf_hooks`.

export default { Performance, performance };
