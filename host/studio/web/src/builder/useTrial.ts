import { useState } from "react";
import { api, bodyOf } from "../api/client";
import type { Address } from "../api/files";
import type { Problem, Trial } from "../api/types";
import { useFormValue } from "../form/useFormValue";
import { fieldsOf } from "../json";
import { useRemembered } from "../ui/remembered";
import { useAction } from "../ui/useAction";

export type TrialForm = ReturnType<typeof useTrial>;

interface Options {
  schema: unknown;
  /** It comes first, as only saved code can run. */
  save: () => Promise<boolean>;
  /** Finds the line of the body that a failure names. */
  locate: (failure: string) => Problem | undefined;
}

/** A test call and its input, which outlast a visit to another page. */
export function useTrial({ kind, name }: Address, { schema, save, locate }: Options) {
  const [input, setInput] = useFormValue(`${kind}/${name} input`, schema);
  const [state, setState] = useRemembered<unknown>(`${kind}/${name} state`, undefined);
  const [failure, setFailure] = useState<Problem>();
  const send = () => {
    const params = { path: { name } };
    return kind === "nodes"
      ? bodyOf(api.POST("/api/nodes/{name}/call", { params, body: { data: fieldsOf(input), state: fieldsOf(state) } }))
      : bodyOf(api.POST("/api/tools/{name}/call", { params, body: { input: input ?? {} } }));
  };
  const call = useAction({
    mutationFn: async (): Promise<Trial | null> => {
      setFailure(undefined);
      if (!(await save())) return null;
      const trial = await send();
      const found = trial.error && locate(trial.error.message);
      if (!trial.error || !found) return trial;
      // A denial is explained beside the result, with what to grant.
      if (trial.denials.length === 0) setFailure(found);
      return { ...trial, error: { ...trial.error, message: `line ${found.line}: ${found.message}` } };
    },
  });
  const forgetFailure = () => setFailure(undefined);
  return { name, isNode: kind === "nodes", input, setInput, state, setState, call, failure, forgetFailure };
}
