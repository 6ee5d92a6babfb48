import { useQuery } from "@tanstack/react-query";
import { samplesQuery } from "../api/queries";
import { changes } from "../ui/changes";
import { count } from "../ui/format";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Line, Lines } from "../ui/Text";
import { useTyped } from "../ui/view";

export function Samples({ job }: { job: string }) {
  const query = useQuery(samplesQuery(job));
  const [step, chooseStep] = useTyped("samples");
  const rounds = query.data ?? [];
  // Unless an earlier one is chosen, it follows the latest.
  const chosen = rounds.findIndex((round) => String(round.step) === step);
  const position = chosen < 0 ? rounds.length - 1 : chosen;
  const [round, earlier] = [rounds[position], rounds[position - 1]];

  const slider = round && rounds.length > 1 && (
    <label className="toggle">
      At update {count(round.step)}
      <input
        type="range"
        max={rounds.length - 1}
        value={position}
        onChange={({ target }) =>
          chooseStep(target.value === target.max ? "" : String(rounds[target.valueAsNumber]!.step))
        }
      />
    </label>
  );
  const about = earlier && `Marked words are new since update ${count(earlier.step)}.`;
  return (
    <Card title="Sample translations" about={about} actions={slider} flush={Boolean(round)}>
      <Loaded query={query}>
        {() =>
          round ? (
            <ul className="entries">
              {round.samples.map(({ source, output, reference }, n) => (
                <li key={n}>
                  <Lines>
                    <Line label="Source" text={source} />
                    <Line label="Output" text={changes(earlier?.samples[n]?.output ?? output, output)[1]} />
                    <Line label="Reference" text={reference} />
                  </Lines>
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
