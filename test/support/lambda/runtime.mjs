// Plays the part of Lambda's runtime: loads a bundle, then runs one invocation for each message from the parent.
import { randomUUID } from 'node:crypto';
import { flushCompileCache } from 'node:module';
import { pathToFileURL } from 'node:url';

const { handler } = await import(pathToFileURL(process.argv[2]).href);

process.on('disconnect', () => process.exit());
process.on('message', async ({ event, deadline }) => {
  const invokedFunctionArn = 'arn:aws:lambda:us-east-1:123456789012:function:test';
  const context = {
    awsRequestId: randomUUID(),
    invokedFunctionArn,
    getRemainingTimeInMillis: () => deadline - Date.now(),
  };
  const outcome = await handler(event, context).then(
    (result) => ({ result }),
    ({ name, code, message }) => ({ error: { name, code, message } }),
  );
  // The process will be killed, and so cannot do this as it exits.
  flushCompileCache();
  // Standard output and this channel are separate pipes, so the parent waits for the line as well.
  process.stdout.write('END\n');
  process.send({ ...outcome, peakMegabytes: process.resourceUsage().maxRSS / 1024 });
});
process.send('ready');
