/** Reading, writing and checking the project's files. */
import { isJsonFile, isPhpFile } from "../document/formats";
import { api, bodyOf, verbatim } from "./client";
import type { Kind, Problem, Text } from "./types";

/** A definition or, with `isSource`, the file that it names as its `source`. */
export interface Address {
  kind: Kind;
  name: string;
  isSource?: boolean;
  /** With `isSource`, the path of a file that is edited beside the body, such as `lib/money.js`. */
  module?: string;
}

/** What becomes of the access and the data that the name of a new tool or node already has. */
export type Leftovers = "keep" | "remove";

export { isJsonFile, isPhpFile };

const typeOf = (file: string) => (isJsonFile(file) ? "application/json" : "application/yaml");

function paramsOf({ kind, name }: Address, version?: string) {
  return { path: { kind, name }, header: { "If-Match": version && `"${version}"` } };
}

function moduleParamsOf(name: string, version?: string) {
  return { path: { name }, header: { "If-Match": version && `"${version}"` } };
}

export const listModules = (): Promise<string[]> => bodyOf(api.GET("/api/modules"));

export async function readFile(address: Address): Promise<Text> {
  if (address.module) return bodyOf(api.GET("/api/modules/{name}", { params: { path: { name: address.module } } }));
  const params = { path: paramsOf(address).path };
  const { file, text, version } = address.isSource
    ? await bodyOf(api.GET("/api/{kind}/{name}/source", { params }))
    : await bodyOf(api.GET("/api/{kind}/{name}", { params }));
  return { file, text, version };
}

/** Replaces the text that has this `version`. Without one, the file must be new. */
export async function writeFile(
  address: Address,
  file: string,
  text: string,
  { version, leftovers }: { version?: string; leftovers?: Leftovers },
): Promise<Text> {
  if (address.module) {
    const params = moduleParamsOf(address.module, version);
    return bodyOf(api.PUT("/api/modules/{name}", { params, ...verbatim(text, "text/plain") }));
  }
  const params = paramsOf(address, version);
  const saved = address.isSource
    ? await bodyOf(api.PUT("/api/{kind}/{name}/source", { params, ...verbatim(text, "text/plain") }))
    : await bodyOf(
        api.PUT("/api/{kind}/{name}", { params: { ...params, query: { leftovers } }, ...verbatim(text, typeOf(file)) }),
      );
  return { file: saved.file ?? file, text, version: saved.version ?? "" };
}

export async function deleteFile(address: Address, version: string): Promise<void> {
  if (address.module) await api.DELETE("/api/modules/{name}", { params: moduleParamsOf(address.module, version) });
  else await api.DELETE("/api/{kind}/{name}", { params: paramsOf(address, version) });
}

export async function checkText(address: Address, file: string, text: string, signal: AbortSignal): Promise<Problem[]> {
  const options = { params: { path: paramsOf(address).path }, signal, ...verbatim(text, typeOf(file)) };
  return (await bodyOf(api.POST("/api/{kind}/{name}/check", options))).problems;
}
