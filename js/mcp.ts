// In-process tools: argument validation and handler invocation. Rust implements the MCP protocol.

import type * as Zod from "zod/v4";
import type * as Api from "../index.js";
import {
  CortexCodeError,
  createInvalidArgumentError,
  createInvalidOptionError,
  describeError,
  describeValue,
  emitCallbackErrorWarning,
  getWarningContext,
  isPlainObject,
  validateOptionNames,
} from "./core/index.js";

interface ArgumentSchema {
  jsonSchema: Record<string, unknown>;
  validateArguments(args: unknown): Promise<{ value: unknown } | { errors: string }>;
}

/** The CLI rejects the entire server if any tool name does not match this pattern. */
const TOOL_NAME = /^[\w-]{1,64}$/;

const ANNOTATION_TYPES: Record<keyof Api.ToolAnnotations, "string" | "boolean"> = {
  title: "string",
  readOnlyHint: "boolean",
  destructiveHint: "boolean",
  idempotentHint: "boolean",
  openWorldHint: "boolean",
};

export const tool: typeof Api.tool = (name, description, shape, handler, options = {}) => {
  if (typeof name !== "string" || typeof description !== "string" || typeof handler !== "function") {
    const actualTypes = [name, description, handler].map((value) => typeof value).join(", ");
    throw createInvalidArgumentError(
      `tool() takes a string name, a string description and a function handler (got ${actualTypes}).`,
    );
  }
  validateToolName(name);
  validateOptionNames("tool()", options, ["annotations"]);
  const { jsonSchema, validateArguments } = createArgumentSchema(name, shape ?? {});
  return {
    name,
    description,
    inputSchema: jsonSchema,
    ...(options.annotations !== undefined && { annotations: copyAnnotations(options.annotations) }),
    async run(args, context) {
      try {
        const validation = await validateArguments(args);
        if ("errors" in validation) return createErrorResult(`Invalid arguments for ${name}:\n${validation.errors}`);
        return await handler(validation.value as never, context);
      } catch (thrown) {
        if (!context?.signal?.aborted) emitCallbackErrorWarning(thrown, getWarningContext(context ?? {}));
        return createErrorResult(`Tool ${name} threw an exception: ${describeError(thrown)}`);
      }
    },
  };
};

export const createSdkMcpServer: typeof Api.createSdkMcpServer = (server) => {
  const { name, version = "1.0.0", tools = [] } = server ?? {};
  if (typeof name !== "string" || typeof version !== "string" || !Array.isArray(tools)) {
    const actualTypes = [name, version, tools]
      .map((value) => (Array.isArray(value) ? "array" : typeof value))
      .join(", ");
    throw createInvalidArgumentError(
      `createSdkMcpServer() takes { name: string, version?: string, tools?: array } (got ${actualTypes}).`,
    );
  }
  for (const definition of tools) {
    if (typeof definition?.name !== "string" || typeof definition.run !== "function") {
      throw createInvalidArgumentError(`Each tool of server ${JSON.stringify(name)} must be created by tool().`);
    }
    validateToolName(definition.name);
  }
  return { type: "sdk", name, instance: { version, tools } };
};

function validateToolName(name: string): void {
  if (TOOL_NAME.test(name)) return;
  throw createInvalidArgumentError(
    `Invalid tool name ${JSON.stringify(name)}: the CLI rejects a server unless each name has 1 to 64 of A-Z, a-z, 0-9, _ and -.`,
  );
}

function copyAnnotations(annotations: Api.ToolAnnotations): Api.ToolAnnotations {
  validateOptionNames("annotations", annotations, Object.keys(ANNOTATION_TYPES));
  for (const [name, expectedType] of Object.entries(ANNOTATION_TYPES)) {
    const value = annotations[name as keyof Api.ToolAnnotations];
    if (value !== undefined && typeof value !== expectedType) {
      throw createInvalidOptionError(`annotations.${name}`, `a ${expectedType}`, describeValue(value));
    }
  }
  return { ...annotations };
}

/** The CLI may drop `isError`, so the text itself identifies the result as an error. */
function createErrorResult(message: string): Api.McpToolResult {
  return { content: [{ type: "text", text: `Error: ${message}` }], isError: true };
}

function createArgumentSchema(name: string, shape: unknown): ArgumentSchema {
  if (isPlainObject(shape) && !("_zod" in shape)) {
    const schemas = Object.values(shape);
    if (shape.type === "object") return createUnvalidatedSchema(shape);
    if (schemas.length > 0 && schemas.every(isZodSchema)) return createZodSchema(shape);
    if (schemas.every((schema) => isPlainObject(schema) && !isZodSchema(schema))) {
      const required = Object.keys(shape).filter((key) => !("default" in (shape[key] as object)));
      return createUnvalidatedSchema({ type: "object", properties: shape, required });
    }
  }
  throw createInvalidArgumentError(
    `The shape of tool "${name}" must be a plain object of Zod 4 schemas, such as { id: z.string() }, or of JSON ` +
      'Schemas, such as { id: { type: "string" } }. With zod 3.25, import "zod/v4".',
  );
}

function isZodSchema(schema: unknown): boolean {
  return typeof schema === "object" && schema !== null && "_zod" in schema;
}

function createUnvalidatedSchema(jsonSchema: Record<string, unknown>): ArgumentSchema {
  return { jsonSchema, validateArguments: async (value) => ({ value }) };
}

function createZodSchema(shape: object): ArgumentSchema {
  const z = loadZod();
  const schema = z.object(shape as Zod.ZodRawShape);
  const { $schema: _dialect, ...jsonSchema } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return {
    jsonSchema,
    async validateArguments(args) {
      const parsed = await schema.safeParseAsync(args);
      return parsed.success ? { value: parsed.data } : { errors: z.prettifyError(parsed.error) };
    },
  };
}

function loadZod(): typeof Zod {
  // Bundlers treat a `require` inside `try` as an optional dependency.
  try {
    return require("zod/v4");
  } catch (cause) {
    throw new CortexCodeError("INVALID_ARGUMENT", "A tool with a Zod shape needs the zod package: npm install zod", {
      cause,
    });
  }
}
