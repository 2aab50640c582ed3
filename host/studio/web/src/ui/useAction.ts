// eslint-disable-next-line no-restricted-imports -- This is the one place that may.
import { useMutation, useQueryClient, type UseMutationOptions } from "@tanstack/react-query";
import { useRef } from "react";
import { toast } from "./toast";

/** The key of an action that uploads files, without which no other may go. */
export const UPLOAD = ["upload"];

/** For whatever sends something. While it is under way, `mutate` does nothing, however it is called. */
export function useAction<Result, Input = void>(options: Omit<UseMutationOptions<Result, Error, Input>, "onSettled">) {
  // `isPending` is true only from the next drawing, and a second key press can come before that.
  const isUnderWay = useRef(false);
  const client = useQueryClient();
  const mutation = useMutation({ ...options, onSettled: () => void (isUnderWay.current = false) });
  const mutate = (input: Input) => {
    if (isUnderWay.current) return;
    if (client.isMutating({ mutationKey: UPLOAD })) {
      return toast("A file is still being attached, so nothing was sent. Try again once it shows.", "error");
    }
    isUnderWay.current = true;
    mutation.mutate(input);
  };
  return { ...mutation, mutate };
}
