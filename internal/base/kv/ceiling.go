package kv

import "bytes"

// Ceiling returns copies of the first key that is not below from and of its value, or nil unless that key starts with
// prefix. It passes over deleted keys without a bound, so it suits spaces that are deleted only by range.
//
// Like Get it seeks with a kept iterator, but with one of its own, so that each stays near the keys that it last read.
func (v *View) Ceiling(from, prefix []byte) (key, value []byte, err error) {
	c, err := v.keptProbe(forCeiling)
	if err != nil {
		return nil, nil, err
	}
	if !c.iter.SeekGE(from) {
		err = c.iter.Error()
	} else if found := c.iter.Key(); bytes.HasPrefix(found, prefix) {
		value, err = c.iter.ValueAndErr()
		both := append(append(make([]byte, 0, len(found)+len(value)), found...), value...)
		key, value = both[:len(found):len(found)], both[len(found):]
	}
	if err := v.keep(c, forCeiling, err); err != nil {
		return nil, nil, err
	}
	return key, value, nil
}
