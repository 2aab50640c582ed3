export function Tests({ name }: { name?: string }) {
  return <p>{name}</p>;
}
