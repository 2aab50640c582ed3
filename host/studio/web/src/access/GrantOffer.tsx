import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { fieldsOf, textOf } from "../json";
import { Button } from "../ui/Button";
import { Badge } from "../ui/Notice";
import { GrantDialog } from "./GrantDialog";

const MOST_CHARACTERS = 20_000;

interface Props {
  runId?: string;
  failure: unknown;
  /** The guest that was called. It gets an empty form if the run has recorded no denial, as for a first folder. */
  guest?: string;
}

/** Offers the grant that would lift a denial. The server takes it from the run, since a guest can throw any text. */
export function GrantOffer({ runId = "", failure, guest }: Props) {
  const [isOpen, setOpen] = useState(false);
  const [granted, setGranted] = useState<string>();
  const message = textOf(fieldsOf(failure).message).slice(0, MOST_CHARACTERS);
  const { data, isLoading } = useQuery({
    queryKey: ["offer", runId, message],
    queryFn: () => bodyOf(api.POST("/api/settings/offer", { body: { run_id: runId, message } })),
    enabled: !!runId && fieldsOf(failure).kind === "denied",
    staleTime: Infinity,
  });
  const name = data?.offer?.name ?? guest;
  if (!name || isLoading) return null;
  return (
    <div className="grant-offer">
      {granted === runId + message ? (
        <Badge tone="success">Granted. Try it again</Badge>
      ) : (
        <Button icon="key-round" onClick={() => setOpen(true)}>
          {data?.offer ? "Grant this" : "Grant access"}
        </Button>
      )}
      {isOpen && (
        <GrantDialog
          name={name}
          asked={data?.offer?.add}
          onApplied={() => setGranted(runId + message)}
          onClose={() => setOpen(false)}
        />
      )}
    </div>
  );
}
