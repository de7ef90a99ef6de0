/** Something about a table that stops the relay or harms the service (an error), or that is worth knowing. */
export interface Finding {
  readonly severity: 'error' | 'warning';
  readonly problem: string;
  readonly remedy: string;
}

export const error = (problem: string, remedy: string): Finding => ({ severity: 'error', problem, remedy });
export const warning = (problem: string, remedy: string): Finding => ({ severity: 'warning', problem, remedy });
