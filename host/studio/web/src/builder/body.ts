/** Where a definition keeps its body, and in which language. These follow the host's rules. */
import { getIn, textOf, type Fields } from "../json";

const STUDIO_BODY = ["config", "invoke_body"];

/** A builder tool of NeuronAI Studio's keeps its PHP apart. */
export const isStudioTool = (definition: Fields): boolean =>
  definition.body === undefined && definition.source === undefined && getIn(definition, STUDIO_BODY) !== undefined;

export const bodyPath = (definition: Fields): string[] => (isStudioTool(definition) ? STUDIO_BODY : ["body"]);

export function languageOf(definition: Fields): string {
  if (isStudioTool(definition)) return "php";
  const ending = /\.(ts|py|php|rs)$/.exec(textOf(definition.source))?.[1]?.replace("rs", "rust");
  const isPhp = textOf(definition.body).trimStart().startsWith("<?php");
  return textOf(definition.language) || (ending ?? (isPhp ? "php" : "js"));
}
