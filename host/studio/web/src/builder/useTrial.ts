import { api, bodyOf } from "../api/client";
import type { Address } from "../api/files";
import type { Trial } from "../api/types";
import { fieldsOf } from "../json";
import { useRemembered } from "../ui/remembered";
import { useAction } from "../ui/useAction";

export type TrialForm = ReturnType<typeof useTrial>;

/** A test call and its input, which outlast a visit to another page. `save` comes first, as only saved code can run. */
export function useTrial({ kind, name }: Address, save: () => Promise<boolean>) {
  const [input, setInput] = useRemembered<unknown>(`${kind}/${name} input`, undefined);
  const [state, setState] = useRemembered<unknown>(`${kind}/${name} state`, undefined);
  const call = useAction({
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
