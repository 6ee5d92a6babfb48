import { useQuery } from "@tanstack/react-query";
import { samplesQuery } from "../api/queries";
import { AttentionTable } from "../ui/AttentionTable";
import { Toggle } from "../ui/Controls";
import { formatCount } from "../ui/format";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import { LabelledSentence, LabelledSentences } from "../ui/Text";
import { useUrlParams, useUrlText } from "../ui/urlState";
import { diffWords } from "../ui/wordDiff";

/** The sample translations of one validation, in which the words that changed since the one before are marked. */
export function Samples({ job }: { job: string }) {
  const total = useQuery(samplesQuery(job, { offset: 0, limit: 1 })).data?.total ?? 0;
  const [params, setParams] = useUrlParams();
  const [typed, choose] = useUrlText("validation");
  // Counted from 1. Unless an earlier one is chosen, it follows the latest.
  const position = Math.min(Number(/^[1-9]\d{0,8}$/.test(typed) ? typed : total), total);
  const query = useQuery(samplesQuery(job, { offset: Math.max(position - 2, 0), limit: position > 1 ? 2 : 1 }));
  const [validation, previous] = query.data?.items.toReversed() ?? [];

  const slider = validation && total > 1 && (
    <label className="toggle">
      At update {formatCount(validation.step)}
      <input
        type="range"
        min={1}
        max={total}
        value={position}
        onChange={({ target }) => choose(target.value === target.max ? "" : target.value)}
      />
    </label>
  );
  const attentionToggle = validation?.samples.some((sample) => sample.attention) && (
    <Toggle checked={params.has("attention")} onChange={(on) => setParams({ attention: on ? 1 : null })}>
      Attention maps
    </Toggle>
  );
  const actions = (attentionToggle || slider) && (
    <>
      {attentionToggle}
      {slider}
    </>
  );
  const about = previous && `Marked words are new since update ${formatCount(previous.step)}.`;
  return (
    <Card title="Sample translations" about={about} actions={actions} flush={Boolean(validation)}>
      <Loaded query={query}>
        {() =>
          validation ? (
            <ul className="entries">
              {validation.samples.map(({ source, output, reference, reconstruction, attention }, n) => (
                <li key={n}>
                  <LabelledSentences>
                    <LabelledSentence label="Source" text={source} />
                    <LabelledSentence
                      label="Output"
                      text={diffWords(previous?.samples[n]?.output ?? output, output).after}
                    />
                    <LabelledSentence label="Reference" text={reference} />
                    {reconstruction != null && (
                      <LabelledSentence label="Rebuilt" text={diffWords(reference, reconstruction).after} />
                    )}
                  </LabelledSentences>
                  {attention && params.has("attention") && <AttentionTable map={attention} />}
                </li>
              ))}
            </ul>
          ) : (
            <p className="muted">Samples will come with the first validation that translates.</p>
          )
        }
      </Loaded>
    </Card>
  );
}
