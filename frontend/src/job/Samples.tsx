import { useQuery } from "@tanstack/react-query";
import { samplesQuery } from "../api/queries";
import { AttentionTable } from "../ui/AttentionTable";
import { changes } from "../ui/changes";
import { Toggle } from "../ui/Controls";
import { count } from "../ui/format";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Line, Lines } from "../ui/Text";
import { useTyped, useView } from "../ui/view";

export function Samples({ job }: { job: string }) {
  const total = useQuery(samplesQuery(job, { offset: 0, limit: 1 })).data?.total ?? 0;
  const [params, change] = useView();
  const [typed, choose] = useTyped("validation");
  // Counted from 1. Unless an earlier one is chosen, it follows the latest.
  const position = Math.min(Number(/^[1-9]\d{0,8}$/.test(typed) ? typed : total), total);
  const query = useQuery(samplesQuery(job, { offset: Math.max(position - 2, 0), limit: position > 1 ? 2 : 1 }));
  const [round, earlier] = query.data?.items.toReversed() ?? [];

  const slider = round && total > 1 && (
    <label className="toggle">
      At update {count(round.step)}
      <input
        type="range"
        min={1}
        max={total}
        value={position}
        onChange={({ target }) => choose(target.value === target.max ? "" : target.value)}
      />
    </label>
  );
  const maps = round?.samples.some((sample) => sample.attention) && (
    <Toggle checked={params.has("attention")} onChange={(on) => change({ attention: on ? 1 : null })}>
      Attention maps
    </Toggle>
  );
  const actions = (maps || slider) && (
    <>
      {maps}
      {slider}
    </>
  );
  const about = earlier && `Marked words are new since update ${count(earlier.step)}.`;
  return (
    <Card title="Sample translations" about={about} actions={actions} flush={Boolean(round)}>
      <Loaded query={query}>
        {() =>
          round ? (
            <ul className="entries">
              {round.samples.map(({ source, output, reference, reconstruction, attention }, n) => (
                <li key={n}>
                  <Lines>
                    <Line label="Source" text={source} />
                    <Line label="Output" text={changes(earlier?.samples[n]?.output ?? output, output)[1]} />
                    <Line label="Reference" text={reference} />
                    {reconstruction != null && <Line label="Rebuilt" text={changes(reference, reconstruction)[1]} />}
                  </Lines>
                  {attention && params.has("attention") && <AttentionTable map={attention} />}
                </li>
              ))}
            </ul>
          ) : (
            <p className="muted">They come with the first validation that translates.</p>
          )
        }
      </Loaded>
    </Card>
  );
}
