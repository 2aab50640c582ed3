import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, bodyOf } from "../api/client";
import { Button } from "../ui/Button";
import { Badge } from "../ui/Notice";
import { GrantDialog } from "./GrantDialog";

const MOST_CHARACTERS = 20_000;

/** If the message of a failure asks for a grant, this offers it. Otherwise it shows nothing. */
export function GrantOffer({ message }: { message: string }) {
  const [isOpen, setOpen] = useState(false);
  const [granted, setGranted] = useState<string>();
  const { data } = useQuery({
    queryKey: ["offer", message],
    queryFn: () => bodyOf(api.POST("/api/settings/offer", { body: { message: message.slice(0, MOST_CHARACTERS) } })),
    enabled: message.includes(" in tenon.toml"),
    staleTime: Infinity,
  });
  if (!data?.offer) return null;
  return (
    <div className="grant-offer">
      {granted === message ? (
        <Badge tone="success">Granted. Try it again</Badge>
      ) : (
        <Button icon="key-round" onClick={() => setOpen(true)}>
          Grant this
        </Button>
      )}
      {isOpen && (
        <GrantDialog
          name={data.offer.name}
          asked={data.offer.add}
          onApplied={() => setGranted(message)}
          onClose={() => setOpen(false)}
        />
      )}
    </div>
  );
}
