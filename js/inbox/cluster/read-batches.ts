import { isCompleteRow, type Projection, type Row, type Store } from "../store/interface.js";

/** The maximum number of rows in one read, which bounds how long a command blocks the server. */
export const MAX_BATCH_SIZE = 500;

/** Reads `ids` in batches that are bounded in rows and in bytes. `missingIds` are the batch's ids without a row. */
export async function* readBatches(
  store: Store,
  ids: string[],
  projection: Projection,
): AsyncGenerator<{ rows: Row[]; missingIds: string[] }> {
  for (let start = 0; start < ids.length; start += MAX_BATCH_SIZE) {
    for (let batchIds = ids.slice(start, start + MAX_BATCH_SIZE); batchIds.length > 0; ) {
      const rows = await store.readRows(batchIds, projection);
      const foundIds = new Set(rows.map(({ id }) => id));
      yield { rows: rows.filter(isCompleteRow), missingIds: batchIds.filter((id) => !foundIds.has(id)) };
      batchIds = rows.flatMap((row) => (isCompleteRow(row) ? [] : row.id));
    }
  }
}
