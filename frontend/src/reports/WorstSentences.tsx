import { useQuery } from "@tanstack/react-query";
import { rowsQuery } from "../api/queries";
import type { AttackedSentence } from "../api/results";
import { changes } from "../ui/changes";
import { Badge } from "../ui/Figures";
import { count, counted, percent, title } from "../ui/format";
import { Line, Lines } from "../ui/Text";
import { SentenceList } from "./SentenceList";

const severity = (row: AttackedSentence) =>
  row.relative_decrease && row.relative_decrease + (row.source_chrf ?? 0) / 100;

export function WorstSentences({ job }: { job: string }) {
  return (
    <SentenceList
      title="Worst sentences"
      about="The most harm from the least change comes first, judged by the raw model's output."
      query={useQuery(rowsQuery<AttackedSentence>(job, "examples.jsonl"))}
      rank={severity}
      texts={(row) => [row.source, row.perturbed, row.clean_output, row.attacked_output]}
    >
      {(row) => <Attacked row={row} />}
    </SentenceList>
  );
}

function Attacked({ row }: { row: AttackedSentence }) {
  const [source, perturbed] = changes(row.source, row.perturbed ?? row.source);
  const [clean, attacked] = changes(row.clean_output, row.attacked_output);
  return (
    <>
      <div className="row">
        <Badge tone={row.relative_decrease ? "bad" : "plain"}>{percent(row.relative_decrease)} lost</Badge>
        <span className="hint">
          Line {count(row.line)} · {title(row.attack).replaceAll("+", ", ")} · {counted(row.edits, "edit")}
        </span>
      </div>
      <div className="halves harmed">
        <Lines>
          <Line label="Source" text={source} mark="del" />
          {row.perturbed !== null && <Line label="Attacked" text={perturbed} />}
        </Lines>
        <Lines>
          <Line label="Output" text={clean} mark="del" />
          <Line label="Became" text={attacked} />
          {row.served_attacked_output != null && <Line label="Served" text={row.served_attacked_output} />}
          <Line label="Reference" text={row.reference} />
        </Lines>
      </div>
    </>
  );
}
