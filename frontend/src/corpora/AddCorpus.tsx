import { Card } from "../ui/Page";
import { ImportForm } from "./ImportForm";

export function AddCorpus({ taken }: { taken: string[] }) {
  return (
    <Card title="Add a corpus">
      <ImportForm taken={taken} />
    </Card>
  );
}
