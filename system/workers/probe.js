// The shipped Worker, with routes by which a test evicts, breaks and inspects a room.
import unsafe from "workerd:unsafe";
import worker, { Ledger, Room as ShippedRoom } from "./index.js";

export { Ledger };

export class Room extends ShippedRoom {
  #life = crypto.randomUUID();

  inspect() {
    return {
      Life: this.#life,
      Rows: Object.fromEntries(this.ctx.storage.kv.list()),
    };
  }

  refuseWrites() {
    this.ctx.storage.kv.put = () => {
      throw new Error("the test refuses this write");
    };
  }
}

export default {
  async fetch(request, env) {
    const url = new URL(request.url);
    const room = () => env.ROOMS.getByName(url.searchParams.get("room"));
    switch (url.pathname) {
      case "/probe/evict":
        await unsafe.evictAllDurableObjects();
        return Response.json({});
      case "/probe/refuse-writes":
        await room().refuseWrites();
        return Response.json({});
      case "/probe/inspect":
        return Response.json(await room().inspect());
      default:
        return worker.fetch(request, env);
    }
  },
};
