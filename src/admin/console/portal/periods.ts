const HOUR_MS = 3_600_000;

/** The periods that statistics and a recovery can cover. Each ends now. */
export const PERIODS = { Hour: HOUR_MS, Day: 24 * HOUR_MS, Week: 7 * 24 * HOUR_MS, "4 weeks": 28 * 24 * HOUR_MS };
export type Period = keyof typeof PERIODS;
export const PERIOD_NAMES = Object.keys(PERIODS) as Period[];

export const startOf = (period: Period) => new Date(Date.now() - PERIODS[period]).toISOString();
