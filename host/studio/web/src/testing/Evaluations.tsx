export function Evaluations({ name }: { name?: string }) {
  return <p>{name}</p>;
}
