/** What a tool or a custom node needs, and what it has been granted. */
export function GuestAccess({ kind, name }: { kind: "tools" | "nodes"; name: string }) {
  return <p hidden>{kind + name}</p>;
}
