/** A model's program, read from its run's trace when someone asks to see it. */
import { useQuery } from "@tanstack/react-query";
import type { Span } from "../api/types";
import { isEqual } from "../json";
import { Loaded } from "../ui/states";
import { Value } from "../ui/text";
import { callOf, codeOf } from "./calls";
import { field, findSpan, traceQuery } from "./spans";
import { ProgramCalls } from "./ToolCall";
import { spelt } from "./words";

interface Props {
  runId: string;
  matches: (span: Span) => boolean;
  showsCode?: boolean;
}

function RecordedProgram({ runId, matches, showsCode }: Props) {
  return (
    <Loaded query={useQuery(traceQuery(runId))}>
      {({ steps }) => {
        const span = findSpan(steps, (span) => field(span, "effect") === "tool" && matches(span));
        const program = span && callOf(span);
        if (!program) return <p className="muted">The trace no longer has this program.</p>;
        return (
          <>
            {showsCode && <Value label="Code" value={spelt(codeOf(program))} />}
            <ProgramCalls program={program} />
          </>
        );
      }}
    </Loaded>
  );
}

/** The program that waits at a pause, with the calls that it has made and those that wait. */
export function PausedProgram({ runId, pause }: { runId: string; pause: string }) {
  const matches = ({ children = [] }: Span) => children.some((child) => field(child, "pause") === pause);
  return <RecordedProgram runId={runId} matches={matches} showsCode />;
}

/** The calls of a program of which a thread has kept only the input. */
export function EarlierCalls({ runId, inputs }: { runId: string; inputs: unknown }) {
  return <RecordedProgram runId={runId} matches={(span) => isEqual(field(span, "request", "input"), inputs)} />;
}
