// Loaded into a command with --import, so that a test need not sit out its patience. Timers keep their pace.
const now = performance.now.bind(performance);
performance.now = () => now() * 20;
