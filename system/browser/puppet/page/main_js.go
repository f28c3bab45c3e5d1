// Page gives a web page a puppet, as the function puppet(command, reply). Both
// the command and the argument of reply are JSON.
package main

import (
	"encoding/json"
	"syscall/js"

	"github.com/roomlink/roomlink/system/browser/puppet"
)

func main() {
	var player puppet.Puppet
	js.Global().Set("puppet", js.FuncOf(func(_ js.Value, args []js.Value) any {
		go func() {
			var command puppet.Command
			if err := json.Unmarshal([]byte(args[0].String()), &command); err != nil {
				panic(err)
			}
			reply, _ := json.Marshal(player.Do(command)) // Every field has an encoding.
			args[1].Invoke(string(reply))
		}()
		return nil
	}))
	select {}
}
