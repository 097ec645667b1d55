// Draws spans as dots: when each began, and on a logarithmic axis how long it took.

import { duration, offset } from "../format";
import type { Stretch } from "../format";
import type { RowId, Scatter, Time } from "../protocol";
import { FONT, colour } from "./theme";
import { ticks } from "./ticks";

type Pen = CanvasRenderingContext2D;

/** The longest of `count` spans that would cover each other. */
export interface Dot {
	start: Time;
	length: number;
	thread: RowId;
	count: number;
}

const MARGIN = { left: 62, right: 28, top: 8, bottom: 20 };
/** The axis reaches this many times beyond the shortest and the longest span. */
const HEADROOM = 1.2;
const RADIUS = 2.5;
const REACH = 8;

export class Plot {
	readonly dots: Dot[] = [];
	private readonly low: number;
	private readonly high: number;

	constructor({ dots, shortest, longest }: Scatter, private readonly stretch: Stretch, private readonly width: number, private readonly height: number) {
		for (let i = 0; i < dots.length; i += 4) this.dots.push({ start: dots[i], length: dots[i + 1], thread: dots[i + 2], count: dots[i + 3] });
		this.low = Math.log(shortest / HEADROOM);
		this.high = Math.log(longest * HEADROOM);
	}

	private get innerWidth(): number {
		return this.width - MARGIN.left - MARGIN.right;
	}

	private get innerHeight(): number {
		return this.height - MARGIN.top - MARGIN.bottom;
	}

	private xOf(time: Time): number {
		const { from, to } = this.stretch;
		return MARGIN.left + ((time - from) * this.innerWidth) / (to - from);
	}

	private yOf(length: number): number {
		return MARGIN.top + ((this.high - Math.log(Math.max(1, length))) * this.innerHeight) / (this.high - this.low);
	}

	lengthAt(y: number): number {
		return Math.round(Math.exp(this.high - ((y - MARGIN.top) * (this.high - this.low)) / this.innerHeight));
	}

	dotNear(x: number, y: number): Dot | undefined {
		const distance = ({ start, length }: Dot) => Math.hypot(this.xOf(start) - x, this.yOf(length) - y);
		return this.dots.filter((dot) => distance(dot) <= REACH).sort((a, b) => distance(a) - distance(b))[0];
	}

	drawAxes(pen: Pen): void {
		const decades = (this.high - this.low) / Math.LN10;
		const factors = decades > 2.5 ? [1] : decades > 0.7 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 6, 8];
		const lengths = Array.from({ length: 18 }, (_, power) => factors.map((factor) => factor * 10 ** power)).flat();
		const { times, decimals } = ticks(this.stretch, this.innerWidth);
		pen.font = FONT;
		pen.textAlign = "right";
		for (const length of lengths.filter((each) => this.low <= Math.log(each) && Math.log(each) <= this.high)) {
			pen.fillStyle = colour("grid");
			pen.fillRect(MARGIN.left, Math.round(this.yOf(length)), this.innerWidth, 1);
			pen.fillStyle = colour("muted");
			pen.fillText(duration(length), MARGIN.left - 6, this.yOf(length) + 4);
		}
		pen.fillStyle = colour("muted");
		pen.textAlign = "left";
		for (const time of times) {
			pen.fillRect(Math.round(this.xOf(time)), this.height - MARGIN.bottom, 1, 5);
			pen.fillText(`${offset(time, decimals)} s`, this.xOf(time) + 3, this.height - 5);
		}
	}

	/** Those that take `slow` or longer stand out, in a band. */
	drawDots(pen: Pen, slow: number): void {
		pen.fillStyle = colour("range");
		if (slow < Infinity) pen.fillRect(MARGIN.left, 0, this.innerWidth, this.yOf(slow));
		for (const { start, length, count } of this.dots) {
			pen.fillStyle = colour(length >= slow ? "delay" : "network");
			pen.globalAlpha = Math.min(1, 0.55 + Math.log10(count) / 4);
			pen.fillRect(this.xOf(start) - RADIUS, this.yOf(length) - RADIUS, 2 * RADIUS, 2 * RADIUS);
		}
		pen.globalAlpha = 1;
	}

	drawLevel(pen: Pen, name: string, length: number): void {
		const y = Math.round(this.yOf(length));
		pen.fillStyle = colour("text");
		pen.fillRect(MARGIN.left, y, this.innerWidth, 1);
		pen.textAlign = "left";
		pen.fillText(name, MARGIN.left + this.innerWidth + 4, y + 4);
	}

	drawRing(pen: Pen, start: Time, length: number): void {
		pen.strokeStyle = colour("accent");
		pen.lineWidth = 2;
		pen.beginPath();
		pen.arc(this.xOf(start), this.yOf(length), REACH, 0, 2 * Math.PI);
		pen.stroke();
	}
}
