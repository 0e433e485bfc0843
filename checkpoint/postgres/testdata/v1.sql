--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: superstep_acquire(bytea, bytea, interval, boolean, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.superstep_acquire(_id bytea, _owner bytea, _ttl interval, _create boolean, _retry boolean, OUT outcome text, OUT earlier bytea) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
	t record;
BEGIN
	IF current_setting('synchronous_commit') = 'off' THEN
		PERFORM set_config('synchronous_commit', 'on', true);
	END IF;
	outcome := 'ok';
	LOOP
		SELECT num, owner, previous, expires INTO t FROM "public".superstep_threads WHERE id = _id FOR NO KEY UPDATE;
		EXIT WHEN FOUND;
		IF NOT _create THEN
			outcome := 'missing';
			RETURN;
		END IF;
		INSERT INTO "public".superstep_threads (id, owner, expires) VALUES (_id, _owner, clock_timestamp() + _ttl)
			ON CONFLICT (id) DO NOTHING;
		IF FOUND THEN
			RETURN;
		END IF;
	END LOOP;
	IF t.owner = _owner THEN
		earlier := CASE WHEN _retry THEN t.previous ELSE t.owner END;
		UPDATE "public".superstep_threads SET expires = clock_timestamp() + _ttl WHERE num = t.num;
	ELSIF t.expires > clock_timestamp() THEN
		outcome := 'busy';
	ELSE
		earlier := t.owner;
		UPDATE "public".superstep_threads SET owner = _owner, previous = t.owner, expires = clock_timestamp() + _ttl, retried = '{}'
			WHERE num = t.num;
	END IF;
END$$;


--
-- Name: superstep_commit(bytea, bytea, bigint, boolean, bytea[], bytea[], bytea[], bytea, bytea, interval); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.superstep_commit(_id bytea, _owner bytea, _call bigint, _retry boolean, _keys bytea[], _ends bytea[], _values bytea[], _status bytea, _graph bytea, _ttl interval, OUT outcome text) RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
	_num bigint;
	_done boolean;
BEGIN
	IF current_setting('synchronous_commit') = 'off' THEN
		PERFORM set_config('synchronous_commit', 'on', true);
	END IF;
	SELECT num, _call = ANY (retried) INTO _num, _done FROM "public".superstep_threads
		WHERE id = _id AND owner = _owner FOR NO KEY UPDATE;
	outcome := CASE WHEN FOUND THEN 'ok' ELSE 'lost' END;
	IF NOT FOUND OR _done THEN
		RETURN;
	END IF;
	FOR i IN 1 .. cardinality(_keys) LOOP
		IF _ends[i] = '' THEN
			INSERT INTO "public".superstep_records (thread, key, value) VALUES (_num, _keys[i], _values[i])
				ON CONFLICT (thread, key) DO UPDATE SET value = excluded.value;
		ELSE
			DELETE FROM "public".superstep_records WHERE thread = _num AND key >= _keys[i] AND key < _ends[i];
		END IF;
	END LOOP;
	IF _status <> '' OR _ttl IS NOT NULL OR _retry THEN
		UPDATE "public".superstep_threads SET
			status  = CASE WHEN _status = '' THEN status ELSE _status END,
			graph   = CASE WHEN _status = '' THEN graph ELSE _graph END,
			updated = CASE WHEN _status = '' THEN updated ELSE clock_timestamp() END,
			expires = CASE WHEN _ttl IS NULL THEN expires WHEN _ttl = '0' THEN '-infinity' ELSE clock_timestamp() + _ttl END,
			retried = CASE WHEN _retry THEN retried || _call ELSE retried END
			WHERE num = _num;
	END IF;
END$$;


--
-- Name: superstep_delete(bytea, bytea, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.superstep_delete(_id bytea, _owner bytea, _retry boolean, OUT outcome text) RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
	_num bigint;
BEGIN
	IF current_setting('synchronous_commit') = 'off' THEN
		PERFORM set_config('synchronous_commit', 'on', true);
	END IF;
	outcome := 'ok';
	DELETE FROM "public".superstep_threads WHERE id = _id AND owner = _owner RETURNING num INTO _num;
	IF FOUND THEN
		DELETE FROM "public".superstep_records WHERE thread = _num;
	ELSIF NOT _retry OR EXISTS (SELECT FROM "public".superstep_threads WHERE id = _id) THEN
		outcome := 'lost';
	END IF;
END$$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: superstep_format; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.superstep_format (
    version integer NOT NULL
);


--
-- Name: superstep_records; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.superstep_records (
    thread bigint NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL
);


--
-- Name: superstep_threads; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.superstep_threads (
    num bigint NOT NULL,
    id bytea NOT NULL,
    graph bytea DEFAULT '\x'::bytea NOT NULL,
    status bytea DEFAULT '\x'::bytea NOT NULL,
    updated timestamp with time zone,
    owner bytea NOT NULL,
    previous bytea DEFAULT '\x'::bytea NOT NULL,
    expires timestamp with time zone NOT NULL,
    retried bigint[] DEFAULT '{}'::bigint[] NOT NULL
);


--
-- Name: superstep_threads_num_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.superstep_threads ALTER COLUMN num ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.superstep_threads_num_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Data for Name: superstep_format; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.superstep_format VALUES (1);


--
-- Data for Name: superstep_records; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.superstep_records VALUES (1, '\x732141440a775f015a', '\x013a7b2274797065223a226172726179222c226e756c6c61626c65223a747275652c226974656d73223a7b2274797065223a22737472696e67227d7d42afcd6c');
INSERT INTO public.superstep_records VALUES (1, '\x630000000000000001', '\x01000100000100e6acc5aac17d00dceec4c7a782990301095f5f73746172745f5f0105647261667400000000000101056e6f746573da82fcbaa781d1a021000e5b2270617573656420e59bb3225d01056e6f7465730101da82fcbaa781d1a02190f06c8c');
INSERT INTO public.superstep_records VALUES (1, '\x630000000000000002', '\x01010101010200e6acc5aac17d01a881c5c7a78299030105647261667401067265766965770000000000000001056e6f7465730102095b226472616674225d232f1fdb');
INSERT INTO public.superstep_records VALUES (1, '\x70747765bae6aa092715ec0a27bd289c332a730000000000000001', '\x010001095f5f73746172745f5f0105636865636b0000000000dff2fcb9');
INSERT INTO public.superstep_records VALUES (1, '\x70747765bae6aa092715ec0a27bd289c332a730000000000000002', '\x0101056e6f746573da82fcbaa781d1a02100095b22636865636b225d0105636865636b010361736b0000000000d2e79ecd');
INSERT INTO public.superstep_records VALUES (1, '\x70747765bae6aa092715ec0a27bd289c332a7483635c5542abb104e9f24a1c063a0bf971', '\x01010100011461363031393764326236393030613064323234390473697a6500000b22486f77206d616e793f220000cd98c5c7a782990300fac4028a');
INSERT INTO public.superstep_records VALUES (2, '\x732141440a775f015a', '\x013a7b2274797065223a226172726179222c226e756c6c61626c65223a747275652c226974656d73223a7b2274797065223a22737472696e67227d7d42afcd6c');
INSERT INTO public.superstep_records VALUES (2, '\x630000000000000001', '\x01000100000100bdc4e0fd964f00baa2c5c7a782990301095f5f73746172745f5f0105647261667400000000000101056e6f746573da82fcbaa781d1a02100085b22646f6e65225d01056e6f7465730101da82fcbaa781d1a021aa41f8ca');
INSERT INTO public.superstep_records VALUES (2, '\x630000000000000002', '\x01010101010200bdc4e0fd964f01bba5c5c7a78299030105647261667401067265766965770000000000000001056e6f7465730102095b226472616674225de9e7057e');
INSERT INTO public.superstep_records VALUES (3, '\x732141440a775f015a', '\x013a7b2274797065223a226172726179222c226e756c6c61626c65223a747275652c226974656d73223a7b2274797065223a22737472696e67227d7d42afcd6c');
INSERT INTO public.superstep_records VALUES (3, '\x630000000000000001', '\x01000100000100809cd1b8d55800c7dac5c7a782990301095f5f73746172745f5f0105647261667400000000000101056e6f746573da82fcbaa781d1a021000a5b226661696c6564225d01056e6f7465730101da82fcbaa781d1a02104c2f9ff');
INSERT INTO public.superstep_records VALUES (3, '\x630000000000000002', '\x01010101010200809cd1b8d55801b2f0c5c7a78299030105647261667401067265766965770000000000000001056e6f7465730102095b226472616674225de703bff8');
INSERT INTO public.superstep_records VALUES (4, '\x732141440a775f015a', '\x013a7b2274797065223a226172726179222c226e756c6c61626c65223a747275652c226974656d73223a7b2274797065223a22737472696e67227d7d42afcd6c');
INSERT INTO public.superstep_records VALUES (4, '\x630000000000000001', '\x01000100000100cfe982edb77500a5ffc5c7a782990301095f5f73746172745f5f0105647261667400000000000101056e6f746573da82fcbaa781d1a021000b5b2263726173686564225d01056e6f7465730101da82fcbaa781d1a021e574076a');
INSERT INTO public.superstep_records VALUES (4, '\x630000000000000002', '\x01010101010200cfe982edb77501a08ac6c7a78299030105647261667401067265766965770000000000000001056e6f7465730102095b226472616674225dc6f49c71');
INSERT INTO public.superstep_records VALUES (2, '\x616136366230383261373064383836613734323431', '\x010101067265766965770361736b0473697a650b22486f77206d616e793f2201330086aec5c7a7829903c0b5c6c7a782990300a4343ddc');
INSERT INTO public.superstep_records VALUES (2, '\x630000000000000003', '\x01010102020300bdc4e0fd964f029abcc6c7a782990301067265766965770104736869700000000000000001056e6f74657301020d5b22636865636b222c2233225dac6531f4');
INSERT INTO public.superstep_records VALUES (2, '\x630000000000000004', '\x01010103030400bdc4e0fd964f0382c0c6c7a7829903010473686970000000000001056e6f7465730102085b2273686970225d475c7800');
INSERT INTO public.superstep_records VALUES (3, '\x613535316635376234346630326430303066613836', '\x010101067265766965770361736b0473697a650b22486f77206d616e793f22013300b5f8c5c7a7829903b8dec6c7a7829903000944da6a');
INSERT INTO public.superstep_records VALUES (3, '\x630000000000000003', '\x01010102020300809cd1b8d55802cbe1c6c7a782990301067265766965770104736869700000000000000001056e6f74657301020d5b22636865636b222c2233225d6cc6f86d');
INSERT INTO public.superstep_records VALUES (3, '\x707458e6b735e9539f4270a4f20eadd42b7771', '\x01010013746865206361727269657220697320646f776e0006889225');
INSERT INTO public.superstep_records VALUES (3, '\x7071', '\x010000206e6f6465202273686970223a20746865206361727269657220697320646f776e00f99b04d7');
INSERT INTO public.superstep_records VALUES (4, '\x613238356464663930336638376161303732306261', '\x010101067265766965770361736b0473697a650b22486f77206d616e793f22013300f999c6c7a7829903b5fec6c7a7829903008e76b5c5');
INSERT INTO public.superstep_records VALUES (4, '\x630000000000000003', '\x01010102020300cfe982edb77502fb8dc7c7a782990301067265766965770104736869700000000000000001056e6f74657301020d5b22636865636b222c2233225d8fcc985c');


--
-- Data for Name: superstep_threads; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.superstep_threads OVERRIDING SYSTEM VALUE VALUES (1, '\x70617573656420e59bb3', '\x6f7264657273', '\x706175736564', '2027-01-02 08:59:21.532715+00', '\x4856354a534f415943354e445a4f55365135454e4351334f5541', '\x', '-infinity', '{}');
INSERT INTO public.superstep_threads OVERRIDING SYSTEM VALUE VALUES (2, '\x646f6e65', '\x6f7264657273', '\x646f6e65', '2027-01-02 08:59:21.554055+00', '\x4c51415a5447335649544247433357474933474d5a574851534a', '\x3246474f4c5849564f36424a324a325056434d36355535564341', '-infinity', '{}');
INSERT INTO public.superstep_threads OVERRIDING SYSTEM VALUE VALUES (3, '\x6661696c6564', '\x6f7264657273', '\x6661696c6564', '2027-01-02 08:59:21.559024+00', '\x514e4a4d5850504c464a4d374636375644584b554a4d45553252', '\x46365255464e564b5a42524c474442373551465043484a545556', '-infinity', '{}');
INSERT INTO public.superstep_threads OVERRIDING SYSTEM VALUE VALUES (4, '\x63726173686564', '\x6f7264657273', '\x72756e6e696e67', '2027-01-02 08:59:21.562115+00', '\x56335933444e5635374b534b5246355858335a41374d55325456', '\x554132434b4951544545324846524d4a44545951585a54594f42', '2027-01-02 08:59:22.560982+00', '{}');


--
-- Name: superstep_threads_num_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.superstep_threads_num_seq', 4, true);


--
-- Name: superstep_format superstep_format_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.superstep_format
    ADD CONSTRAINT superstep_format_pkey PRIMARY KEY (version);


--
-- Name: superstep_records superstep_records_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.superstep_records
    ADD CONSTRAINT superstep_records_pkey PRIMARY KEY (thread, key);


--
-- Name: superstep_threads superstep_threads_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.superstep_threads
    ADD CONSTRAINT superstep_threads_id_key UNIQUE (id);


--
-- Name: superstep_threads superstep_threads_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.superstep_threads
    ADD CONSTRAINT superstep_threads_pkey PRIMARY KEY (num);


--
-- Name: superstep_threads_status; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX superstep_threads_status ON public.superstep_threads USING btree (status, id);


--
-- PostgreSQL database dump complete
--


