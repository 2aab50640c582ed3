import { deleteFile, readFile, type Address } from "../api/files";
import { refreshProject } from "../api/queries";
import { FormDialog } from "../ui/Dialog";

/** A submission is in the store and not in the project's folder, so it has no plan and no undo. */
export const isSubmitted = (file: string): boolean => file.startsWith("submitted:");

export function Withdraw({ address, onDone, onClose }: { address: Address; onDone?: () => void; onClose: () => void }) {
  const withdraw = async () => {
    const { file, version } = await readFile(address);
    if (!isSubmitted(file)) throw new Error(`\`${address.name}\` is now a file of the project`);
    await deleteFile(address, version);
    onDone?.();
    await refreshProject();
  };
  return (
    <FormDialog title={`Delete ${address.name}?`} action="Delete" isDangerous onSubmit={withdraw} onClose={onClose}>
      <p>This withdraws the submission, and cannot be undone. Runs that have begun keep their own copy.</p>
    </FormDialog>
  );
}
