// The style sheet's colours, for the canvases.

const media = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map<string, string>();
let hatching: CanvasPattern | null = null;

export const FONT = "11px system-ui, sans-serif";
const LAYER_STYLES = 7;
export const PROCESS_COLOURS = 8;

export type Theme = "light" | "dark";

export function themeName(): string | undefined {
	return document.documentElement.dataset.theme;
}

/** With none chosen, the system's. */
export function showTheme(chosen: Theme | null): void {
	const name = chosen ?? (media.matches ? "dark" : "light");
	if (name === themeName()) return;
	document.documentElement.dataset.theme = name;
	colours.clear();
	hatching = null;
}

export function followSystemTheme(changed: () => void): void {
	media.addEventListener("change", changed);
}

export function colour(name: string): string {
	let value = colours.get(name);
	if (value === undefined) {
		value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
		colours.set(name, value);
	}
	return value;
}

export function processColour(number: number): string {
	return colour(`process-${number % PROCESS_COLOURS}`);
}

/** Layers differ in their dashes too, for those who cannot tell the colours apart. */
export function layerStyle(place: number): { colour: string; dashes: number[] } {
	const dashes = [[2, 2], [], [6, 2], [1, 3], [8, 2, 2, 2], [4, 4], [10, 3]];
	// Each further round pairs colours and dashes anew.
	const round = Math.floor(place / LAYER_STYLES);
	return { colour: colour(`layer-${(place + 4 * round) % LAYER_STYLES}`), dashes: dashes[(place + round) % LAYER_STYLES] };
}

export function hatch(pen: CanvasRenderingContext2D): CanvasPattern | string {
	if (!hatching) {
		const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
		const tilePen = tile.getContext("2d");
		if (tilePen) {
			tilePen.fillStyle = colour("unknown");
			for (let i = 0; i < 6; i++) tilePen.fillRect(i, 5 - i, 1, 1);
		}
		hatching = pen.createPattern(tile, "repeat");
	}
	return hatching ?? colour("unknown");
}
