// The module loader. The host has turned each ES module and CommonJS file into a function: see `js/rewrite.rs`.

import { define } from "./core.js";
import { results } from "./host.js";
import { internals } from "./internals.js";
import { jobs, progress, throwUnhandled } from "./loop.js";
import { hostContext } from "./random.js";

/** `list` has the rows of the host's table. The modules' script takes the first `lineCount` lines of `eval`. */
export const modules = { list: [], lineCount: 0, bodyLinks: {} };
/** The imports that an error has passed through, innermost first. */
const importsByError = new WeakMap();

/** The imports through which this error was thrown, each as `{importer, request, target}`. */
export function importsOf(thrown) {
  return importsByError.get(thrown) ?? [];
}

function targetOf(importer, verb, specifier) {
  const target = modules.list[importer.links[`${verb} ${specifier}`]];
  if (target) return target;
  const message = `cannot import \`${specifier}\`, since its name is computed; write the name as a literal`;
  throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
}

function targetOfRequest(importer, { form, specifier }) {
  return targetOf(importer, form === "require" ? form : "import", specifier);
}

/** An ES module has one namespace. CommonJS has two, since Node.js and bundlers differ on what `default` is. */
function namespaceOf(target, importer) {
  if (!target.isEsModule) return (target[importer.isModuleType ? "nodeNamespace" : "namespace"] ??= { __proto__: null });
  return (target.namespace ??= Object.create(null, { __esModule: { value: true, configurable: true }, [Symbol.toStringTag]: { value: "Module" } }));
}

function fillNamespace(namespace, exports, hasOwnDefault) {
  if (Object(exports) === exports) {
    Object.setPrototypeOf(namespace, exports);
    for (const name of Object.keys(exports)) addGetter(namespace, name, () => exports[name]);
  }
  if (!hasOwnDefault) addGetter(namespace, "default", () => exports);
}

function addGetter(namespace, name, get) {
  Object.defineProperty(namespace, name, { get, enumerable: true, configurable: true });
}

/** `isFinal` says whether the binding will keep its value once the module has run. */
function addExport(record, name, get, isFinal) {
  addGetter(namespaceOf(record), name, get);
  record.unsettled?.push([name, isFinal]);
  for (const user of record.starUsers ?? []) addStarExport(user, record.namespace, name);
}

function forward(record, name, source, sourceName) {
  addExport(record, name, () => source[sourceName], () => "value" in (Object.getOwnPropertyDescriptor(source, sourceName) ?? {}));
}

function addStarExport(record, source, name) {
  if (name !== "default" && !Object.hasOwn(namespaceOf(record), name)) forward(record, name, source, name);
}

/** Turns the getters of constant exports into plain properties, which are faster to read. */
function settleExports(record) {
  const namespace = namespaceOf(record);
  for (const [name, isFinal] of record.unsettled) {
    if (isFinal()) Object.defineProperty(namespace, name, { value: namespace[name] });
  }
  record.unsettled = undefined;
  // An anonymous default export has taken the name of the variable that the host gave it.
  const value = Object.getOwnPropertyDescriptor(namespace, "default")?.value;
  if (typeof value === "function" && value.name === "__tenon_default") Object.defineProperty(value, "name", { value: "default" });
  // In Node.js, each property of a built-in module is also a named export.
  const whole = record.isBuiltIn && record.path.startsWith("node/") && namespace.default;
  for (const name of Object.keys(whole || {})) if (!(name in namespace)) addGetter(namespace, name, () => whole[name]);
}

function awaitTopLevel(promise) {
  let outcome;
  promise.then(() => (outcome = {}), (reason) => (outcome = { reason }));
  jobs.drain();
  if (outcome?.reason) throw outcome.reason;
  if (!outcome) throw new Error("an imported file awaits a request or a timer at its top level; move that into a function");
}

function evaluateModule(record) {
  if (record.status) return;
  record.status = "running";
  const module = (record.module = { exports: {}, id: record.path, parent: {}, require: requireOf(record) });
  const code = record.factory(loaderOf(record), module.require, promisingHost, `/${record.path}`, folderOf(record));
  try {
    record.unsettled = [];
    const pending = record.isEsModule ? code() : void code.call(module.exports, module, module.exports);
    if (pending) awaitTopLevel(pending);
  } catch (error) {
    record.status = undefined;
    throw error;
  }
  if (record.isEsModule) settleExports(record);
  record.status = "done";
}

/** Runs the target if it has not run yet, and returns its namespace. */
function importModule(importer, target) {
  const namespace = namespaceOf(target, importer);
  evaluateModule(target);
  if (!target.isEsModule && !Object.hasOwn(namespace, "default")) {
    const { exports } = target.module;
    fillNamespace(namespace, exports, !importer.isModuleType && exports?.__esModule && "default" in exports);
  }
  return namespace;
}

function requireOf(importer) {
  function require(specifier) {
    const target = targetOf(importer, "require", specifier);
    evaluateModule(target);
    if (!target.isEsModule) return target.module.exports;
    const namespace = namespaceOf(target);
    return (target.isBuiltIn ? namespace.default : namespace["module.exports"]) ?? namespace;
  }
  // Only names that are also required are known, and a package that probes for any other must find it missing.
  const resolve = (specifier) => (require(specifier), `/${targetOf(importer, "require", specifier).path}`);
  return Object.assign(require, { resolve, cache: {} });
}

function folderOf(record) {
  return `/${record.path}`.replace(/(.)\/[^/]*$/, "$1");
}

/** Runs `action`, and notes the import on any error, since no frame of the stack has the import's line. */
function atImport(importer, request, action) {
  const target = targetOfRequest(importer, request);
  try {
    action(target);
  } catch (error) {
    if (Object(error) === error) importsByError.set(error, [...importsOf(error), { importer, request, target }]);
    throw error;
  }
}

function checkNames(importer, request, target) {
  if (target.status !== "done" || importer.package || importer.isBuiltIn) return;
  const namespace = namespaceOf(target, importer);
  const absent = request.names.find((name) => !(name in namespace));
  if (absent) throw new SyntaxError(`\`${request.specifier}\` has no export \`${absent}\``);
}

/** Declares a module's exports, and runs its static imports in order. */
function startModule(record, exports) {
  for (const [name, get, isReassigned] of exports) addExport(record, name, get, () => !isReassigned);
  const requests = record.requests.filter((request) => request.form === "static");
  for (const request of requests) {
    const source = namespaceOf(targetOfRequest(record, request), record);
    for (const [name, sourceName] of request.reexports) {
      if (sourceName !== "*") forward(record, name, source, sourceName);
      else if (name !== "*") addExport(record, name, () => source, () => true);
    }
  }
  for (const request of requests) {
    atImport(record, request, (target) => {
      const source = importModule(record, target);
      checkNames(record, request, target);
      if (!request.reexports.some(([name]) => name === "*")) return;
      // In a cycle, the target may gain exports later.
      (target.starUsers ??= []).push(record);
      for (const name of Object.keys(source)) addStarExport(record, source, name);
    });
  }
}

/** A module of Node.js that Tenon lacks. It can be imported and extended, and fails when it is called. */
function stub(name) {
  function refuse() {
    throw new Error(`\`node:${name}\` is not available in the sandbox; use \`fetch\` for the network, or a package that is made for browsers`);
  }
  const isProtocol = (key) => typeof key === "symbol" || key === "then" || key === "__esModule";
  const self = new Proxy(refuse, { get: (plain, key) => (key in plain || isProtocol(key) ? plain[key] : self), has: () => true });
  return self;
}

function loaderOf(record) {
  return {
    namespace: (index) => namespaceOf(targetOfRequest(record, record.requests[index]), record),
    start: (exports) => startModule(record, exports),
    import: async (specifier) => importModule(record, targetOf(record, "import", await specifier)),
    meta: { url: `file:///${record.path}`, filename: `/${record.path}`, dirname: folderOf(record) },
    prelude: internals,
    stub,
  };
}

/** In an imported file, `host` always gives promises, whatever the body that uses the file looks like. */
const promisingHost = new Proxy(globalThis.host, {
  get: (plain, name) => typeof plain[name] !== "function" ? plain[name] : (...args) => {
    const before = results.arePromises;
    results.arePromises = true;
    try {
      return plain[name](...args);
    } finally {
      results.arePromises = before;
    }
  },
});

/** Compiles all modules, and runs those that define globals and those that `requests` name. */
export function defineModules(script, { table, requests }) {
  Object.assign(modules, { list: table.modules, lineCount: table.lineCount, bodyLinks: table.bodyLinks });
  (0, eval)(script).forEach((factory, index) => (modules.list[index].factory = factory));
  for (const index of table.globals) evaluateModule(modules.list[index]);
  const body = { links: table.bodyLinks, path: "" };
  // A package's frames could otherwise crowd out the author's.
  if (requests.length) Error.stackTraceLimit = 50;
  for (const request of requests) {
    try {
      atImport(body, request, (target) => runTopLevel(() => importModule(body, target)));
    } catch (error) {
      // The body may never reach this request, or may catch its failure.
      if (request.form === "static") throw error;
    }
  }
}

/** Runs the module at this position of the table. */
export function loadPackage(_text, index) {
  runTopLevel(() => evaluateModule(modules.list[index]));
}

function runTopLevel(load) {
  try {
    load();
    jobs.drain();
    throwUnhandled();
  } finally {
    // Asking for the time tells the host that the code must run in each call.
    if (progress.effects) hostContext.now();
  }
}

/** Gives a body or a plugin its `require`, and the loader that its rewritten imports call. */
export function exposeLoader(requests) {
  const body = { links: modules.bodyLinks, path: "", requests };
  const [loader, imports] = [loaderOf(body), requests.filter((request) => request.form === "static")];
  if (imports.every((request) => targetOfRequest(body, request).status)) {
    // The imports are in the snapshot, so they are checked now and cost a call nothing.
    const namespaces = imports.map((_, index) => loader.namespace(index));
    loader.start([]);
    Object.assign(loader, { namespace: (index) => namespaces[index], start() {} });
  }
  define({ require: requireOf(body), __tenon: loader });
}
