import { fieldsOf, isEqual, isFields, type Fields } from "../json";
import { readJson } from "../jsonText";
import { findTypo, withoutTypos } from "../typos";
import { isJsonFile, isPhpFile } from "./formats";
import { patchJson } from "./patchJson";
import { patchYaml } from "./patchYaml";
import { parseYaml } from "./yaml";

/**
 * One state of a file that is being edited. Forms change its value, and its text is then that which was last
 * read or typed, changed as little as can be. Each is worked out from the other when it is first needed.
 */
export class Draft {
  private patched?: string;
  private parsed?: { value?: Fields };

  constructor(
    private readonly file: string,
    private readonly written: string,
    private readonly edited?: Fields,
  ) {}

  get text(): string {
    if (!this.edited) return this.written;
    this.patched ??= (isJsonFile(this.file) ? patchJson : patchYaml)(this.written, this.edited);
    return this.patched;
  }

  /** `undefined` if the text is not an object, and so can be edited only as text. */
  get value(): Fields | undefined {
    return this.edited ?? this.original;
  }

  withValue(value: Fields): Draft {
    const draft = new Draft(this.file, this.written, isEqual(value, this.original) ? undefined : value);
    draft.parsed = this.parsed;
    return draft;
  }

  withText(text: string): Draft {
    return new Draft(this.file, text);
  }

  /** As it was before any JSON field got a typo. */
  get withoutTypos(): Draft {
    return findTypo(this.value) ? this.withValue(fieldsOf(withoutTypos(this.value))) : this;
  }

  /** Quick, as it makes no text. */
  differsFrom(text: string): boolean {
    return this.edited && this.patched === undefined ? true : this.text !== text;
  }

  private get original(): Fields | undefined {
    this.parsed ??= { value: parseDefinition(this.file, this.written) };
    return this.parsed.value;
  }
}

function parseDefinition(file: string, text: string): Fields | undefined {
  if (isPhpFile(file)) return undefined;
  try {
    const value: unknown = isJsonFile(file) ? readJson(text.replace(/^\uFEFF/, "")) : (parseYaml(text) ?? {});
    return isFields(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
