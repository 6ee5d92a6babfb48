import { useQuery } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";
import { Link } from "react-router";
import { memoryEditingQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { EditingDay, Memory } from "../api/types";
import { Chart } from "../charts/Chart";
import { seriesColour, xOfDay } from "../charts/lines";
import { Card } from "../ui/Page";
import { EmptyState, Loaded } from "../ui/States";

/** The charts of how much reviewers have had to edit, day by day, or else the way to a first review. */
export function Editing({ memory: { name } }: { memory: Memory }) {
  const query = useQuery(memoryEditingQuery(name));
  const reviewLink = useAllows("translate") && (
    <Link className="button" to={`/translate/documents?${new URLSearchParams({ memory: name })}`}>
      Translate a document
    </Link>
  );
  return (
    <Card
      title="How much reviewers have had to edit"
      about="Each point is a day of the last year, in UTC, on which translations were accepted or corrected."
    >
      <Loaded query={query}>
        {(days) =>
          days.length ? (
            <EditingCharts days={days} />
          ) : (
            <EmptyState icon={ChartLine} title="Nothing has been reviewed yet" action={reviewLink}>
              Review a document that was translated with this memory, or correct a translation into it.
            </EmptyState>
          )
        }
      </Loaded>
    </Card>
  );
}

function EditingCharts({ days }: { days: EditingDay[] }) {
  const xs = days.map(({ day }) => xOfDay(day));
  function chart(title: string, valuesByLabel: Record<string, (day: EditingDay) => number>) {
    const lines = Object.entries(valuesByLabel).map(([label, value], n) => ({
      label,
      colour: seriesColour(n),
      xs,
      ys: days.map(value),
    }));
    return <Chart title={title} xName="day" lines={lines} days startsAtZero />;
  }
  return (
    <div className="charts">
      {chart("Words edited (%)", { Edited: (day) => 100 * day.edit_rate })}
      {chart("Segments accepted unchanged (%)", { Unchanged: (day) => 100 * day.unchanged_share })}
      {chart("Segments reviewed", { All: (day) => day.segments, "From the memory": (day) => day.from_memory })}
    </div>
  );
}
