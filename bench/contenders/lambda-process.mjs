// Invokes a bundle's handler, with all the time it wants. Plain JavaScript, since a loader's memory would count.
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

// An orderly exit lets the profiler write its file.
process.on('SIGTERM', () => process.exit());
const { handler } = await import(pathToFileURL(process.argv[2]).href);
// Under a pattern it returns at once for as long as the previous run's heartbeat is fresh.
for (;;) {
  await handler({}, { awsRequestId: 'bench', getRemainingTimeInMillis: () => 900_000 });
  await sleep(1000);
}
