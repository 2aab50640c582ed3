import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import type { Address } from "../api/files";
import type { Trial } from "../api/types";
import { fieldsOf } from "../json";

export type TrialForm = ReturnType<typeof useTrial>;

/** A test call and its input, which outlast a change of tab. `save` comes first, as only saved code can run. */
export function useTrial({ kind, name }: Address, save: () => Promise<boolean>) {
  const [input, setInput] = useState<unknown>();
  const [state, setState] = useState<unknown>();
  const call = useMutation({
    mutationFn: async (): Promise<Trial | null> => {
      if (!(await save())) return null;
      const params = { path: { name } };
      return kind === "nodes"
        ? bodyOf(
            api.POST("/api/nodes/{name}/call", { params, body: { data: fieldsOf(input), state: fieldsOf(state) } }),
          )
        : bodyOf(api.POST("/api/tools/{name}/call", { params, body: { input: input ?? {} } }));
    },
  });
  return { isNode: kind === "nodes", input, setInput, state, setState, call };
}
