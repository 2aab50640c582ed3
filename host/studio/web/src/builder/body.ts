/** Where a definition keeps its body, and in which language. These follow the host's rules. */
import { getIn, textOf, type Fields } from "../json";

const STUDIO_BODY = ["config", "invoke_body"];

/** A builder tool of NeuronAI Studio's keeps its PHP apart. */
export const isStudioTool = (definition: Fields): boolean =>
  definition.body === undefined && definition.source === undefined && getIn(definition, STUDIO_BODY) !== undefined;

export const bodyPath = (definition: Fields): string[] => (isStudioTool(definition) ? STUDIO_BODY : ["body"]);

const LANGUAGES = new Map(
  Object.entries({ ts: "ts", mts: "ts", cts: "ts", py: "python", php: "php", rs: "rust", json: "json" }),
);

export const languageOfFile = (file: string): string | undefined => LANGUAGES.get(/\.(\w+)$/.exec(file)?.[1] ?? "");

export function languageOf(definition: Fields): string {
  if (isStudioTool(definition)) return "php";
  const ending = languageOfFile(/\.(ts|py|php|rs)$/.exec(textOf(definition.source))?.[0] ?? "");
  const isPhp = textOf(definition.body).trimStart().startsWith("<?php");
  return textOf(definition.language) || (ending ?? (isPhp ? "php" : "js"));
}
