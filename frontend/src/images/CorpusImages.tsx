import { useQuery } from "@tanstack/react-query";
import { Dumbbell } from "lucide-react";
import { Link } from "react-router";
import { address } from "../api/client";
import { examplesQuery } from "../api/queries";
import { newJobLink } from "../recipes/link";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Pager } from "../ui/Table";
import { usePage } from "../ui/view";
import { FAMILIES } from "./facts";
import { Picture } from "./Picture";

export function CorpusImages({ name }: { name: string }) {
  const paging = usePage(40);
  const query = useQuery(examplesQuery(name, { limit: paging.limit, offset: paging.offset }));
  return (
    <Card title="Preview" flush>
      <Loaded query={query}>
        {({ items, total }) => (
          <>
            <div className="pictures padded">
              {items.map(({ line, source, target }) => (
                <Picture
                  key={line}
                  src={address("corpora", name, "images", String(line))}
                  label={source}
                  caption={target}
                />
              ))}
            </div>
            <Pager paging={paging} total={total} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

export function TrainOnImages({ name }: { name: string }) {
  return Object.entries(FAMILIES).map(([family, label]) => (
    <Link
      key={family}
      className="button primary"
      to={newJobLink({
        kind: "train",
        name: `${name.slice(0, 55)}-${family}`,
        data: { train: name },
        model: { family },
        training: { max_minutes: 15 },
      })}
    >
      <Dumbbell />
      Train {label}
    </Link>
  ));
}
