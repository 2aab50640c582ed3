/** The code of a tool or a node: its body, or one of the files that bodies import. */
import { useState, type ReactNode } from "react";
import { useLanguages } from "../api/queries";
import type { Problem } from "../api/types";
import { Code } from "../code/Code";
import { Conflict, Rivals } from "../document/Conflict";
import type { OpenFile } from "../document/OpenFile";
import { Choice } from "../form/controls";
import { setIn, textOf } from "../json";
import { Button, IconButton } from "../ui/Button";
import { ErrorNotice } from "../ui/Notice";
import { ProblemList } from "../ui/ProblemList";
import { Prose } from "../ui/text";
import { bodyPath, isStudioTool, languageOf, languageOfFile } from "./body";
import { DeleteModule, NewModule } from "./ModuleDialogs";
import { inModule, missingModule } from "./places";
import type { Modules } from "./useModules";
import { wordsOf, type Role } from "./words";

const FIRST_MODULES: Record<string, string> = { ts: "lib/shared.ts", python: "lib/shared.py", php: "lib/shared.php" };

interface Props {
  file: OpenFile;
  source?: OpenFile;
  /** Why the source cannot be opened. */
  error: unknown;
  body?: string;
  role: Role;
  modules: Modules;
  /** With the body's own lines. */
  inBody: Problem[];
  /** The list of the definition's other problems. */
  others: ReactNode;
  onEdit: () => void;
}

export function CodePane({ file, source, error, body, role, modules, inBody, others, onEdit }: Props) {
  const [value, languages] = [file.draft.value ?? {}, useLanguages()];
  const [goal, setGoal] = useState<{ module?: string; line: number }>();
  const [suggested, suggest] = useState<string>();
  const [isDeleting, setDeleting] = useState(false);
  const { shown } = modules;
  const module = modules.current?.data;

  const named = (name: unknown) => languages.find(({ names }) => names.includes(textOf(name).toLowerCase()));
  const language = named(languageOf(value))?.names[0] ?? "js";
  const holder = (source ?? file).state.get().base.file;
  const moved = (problem: Problem) => inModule(problem, modules.paths);
  const show = (path: string | undefined, line?: number) => {
    modules.show(path);
    setGoal(line === undefined ? undefined : { module: path, line });
  };
  const type = (text: string) => {
    onEdit();
    if (shown) module?.type(text);
    else if (source) source.type(text);
    else file.edit((current) => setIn(current, bodyPath(value), text), "body");
  };
  const offerFile = (problem: Problem) => {
    const path = missingModule(problem, moved(problem)?.file ?? holder);
    return path && !modules.paths.includes(path) && <Button onClick={() => suggest(path)}>Create the file</Button>;
  };
  const editor = { onChange: type, goal: goal?.module === shown ? goal : undefined };

  return (
    <div className="pane">
      <div className="toolbar">
        {modules.paths.length > 0 && (
          <Choice
            label="File"
            placeholder="Body"
            choices={modules.paths}
            nameOf={(path) => (modules.edited.includes(path) ? `${path} (unsaved)` : path)}
            value={shown}
            onChange={(path) => show(path)}
          />
        )}
        {!shown && (
          <Choice
            label="Language"
            choices={isStudioTool(value) ? [language] : languages.map(({ names }) => names[0])}
            nameOf={(name) => named(name)?.label ?? textOf(name)}
            value={language}
            onChange={(name) => file.edit((current) => setIn(current, ["language"], name), "language")}
          />
        )}
        <small className="grow clip">
          {shown ? (
            "Checked through the bodies that import it, once it is saved"
          ) : (
            <Prose text={source ? `${role.about}. Kept in \`${holder}\`` : role.about} />
          )}
        </small>
        {module && <IconButton icon="trash" label="Delete the file" onClick={() => setDeleting(true)} />}
        {language !== "rust" && (
          <IconButton
            icon="file-plus"
            label="New file to import"
            onClick={() => suggest(FIRST_MODULES[language] ?? "lib/shared.js")}
          />
        )}
      </div>
      {module && <Conflict key={`conflict ${shown}`} file={module} />}
      {module && <Rivals key={`rivals ${shown}`} file={module} />}
      <ErrorNotice error={shown ? !module && modules.current?.error : !source && error} />
      {shown && module && (
        <Code
          {...editor}
          key={shown}
          label={shown}
          language={languageOfFile(shown) ?? "js"}
          value={module.draft.text}
          problems={inBody.flatMap((problem) => inModule(problem, [shown]) ?? [])}
        />
      )}
      {!shown && body !== undefined && (
        <Code
          {...editor}
          label="Body"
          language={language}
          value={body}
          problems={inBody}
          words={wordsOf(role, language, value[role.key])}
        />
      )}
      <div className="tray">
        <ProblemList
          problems={inBody}
          placeOf={(problem) => {
            const place = moved(problem);
            return place ? `Line ${place.line} of ${place.file}` : `Line ${problem.line}${shown ? " of the body" : ""}`;
          }}
          onOpen={(problem) => show(moved(problem)?.file, (moved(problem) ?? problem).line)}
          actionOf={offerFile}
        />
        {others}
      </div>
      {suggested && <NewModule modules={modules} suggested={suggested} onClose={() => suggest(undefined)} />}
      {isDeleting && module && <DeleteModule modules={modules} file={module} onClose={() => setDeleting(false)} />}
    </div>
  );
}
