import { z } from "zod";
const Order = z.object({ id: z.string().uuid(), email: z.email(), quantity: z.coerce.number().int().min(1) });
const good = Order.parse({ id: "123e4567-e89b-42d3-a456-426614174000", email: "a@example.com", quantity: "3" });
return [good.quantity, Order.safeParse({ ...good, email: "nope" }).error.issues[0].path];
